// Runs a compiled model on files of inputs, compares its outputs and counts its cycles.
#pragma once

#include <npusim/conformance/mismatch.h>
#include <npusim/conformance/options.h>
#include <npusim/driver/model.h>
#include <npusim/driver/session.h>
#include <npusim/model/profile.h>
#include <npusim/model/sanitizer.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace npusim::conformance {

struct RunOptions {
  std::string model;
  // One for each of the model's: a .npy or raw file, a stacked .npy, or a folder of tensors.
  std::vector<std::string> inputs;  // none: random ones
  std::vector<std::string> expected;
  std::vector<DataType> output_types;  // of all outputs or of each, where the model gives none
  std::uint64_t seed = 1;              // of random inputs
  int repeat = 1;
  bool keep_state = false;  // variable tensors carry over from sample to sample

  DeviceOptions device;
  std::optional<NpuConfig> npu;  // a model for another one is refused
  std::optional<MemoryMode> memory_mode;
  std::optional<std::uint64_t> arena_bytes;
  std::uint64_t cycle_limit = kDefaultCycleLimit;
  std::uint64_t memory_limit = Memory::kDefaultLimitBytes;
  bool sanitize = false;
  std::optional<std::uint64_t> max_active_cycles;  // an inference that takes more fails the run
  std::string debug_db;                            // Vela's, to name the operations

  // Files to write.
  std::string output_directory;
  std::string report;
  std::string html;
  std::string timeline;
  std::string record;

  // False keeps only the costliest in RunResult::operations, unless a file above needs them all.
  // That saves time and memory on long streams.
  bool list_all_operations = true;
  Progress progress;  // in inferences

  driver::LoadOptions load;
  driver::CpuMode cpu = driver::CpuMode::Run;
  std::shared_ptr<driver::HostExecutor> host;  // null: make_host_executor()
  std::uint64_t loop_limit = driver::kDefaultLoopLimit;
  // How far an output may be from the expected one. From 1 up it counts codes, the steps of a
  // dequantized output, or else units in the last place. Below 1 it is a difference of floats.
  double tolerance = 0;
  std::vector<std::string> exclude;  // globs for files of a data set's folders that are no samples
  // Forked processes that share a data set's samples. The results do not depend on it. A run that
  // keeps state, records, or has RTL units or waves takes its samples in turn.
  int jobs = 1;

  std::string source;  // the model that went into the compiler, to add up cycles by its layers
  std::string labels;  // each sample's class, to count right answers of the first output
};

struct OutputMismatch {
  std::int64_t sample = 0;
  std::string expected_file;
  int output = 0;
  Mismatch mismatch;
};

// A kernel operation or DMA.
struct OperationRow {
  int stream = 0;
  Command command;
  std::string name;  // of its source layer, given a source or a debug database
  // In timed mode. Its times count from the start of the model's first stream.
  std::optional<OperationProfile> profile;
  // How often the profile saw it, which only branches make other than 1. The profile then holds the
  // sums, the first start and the last end.
  std::uint64_t runs = 1;
  int layer = -1;  // index into RunResult::layers; a DMA has none

  bool is_dma() const { return std::holds_alternative<DmaOperation>(command); }
  // "8x8x16 -> 8x8x32, 3x3/2" or "4096 bytes"
  std::string geometry() const;
};

// The kernel operations of one source layer, added up.
struct LayerRow {
  int operator_index = -1;  // in the source; -1 for the operations of no known layer
  std::string kind;
  std::string name;
  std::int64_t operations = 0;
  std::uint64_t macs = 0;
  std::uint64_t cycles = 0;  // these two in timed mode
  std::array<std::uint64_t, kStallCauseCount> stall_cycles = {};
};

// Counts of samples, by the rank of their label's score.
struct Accuracy {
  std::int64_t samples = 0;
  std::int64_t first = 0;
  std::optional<std::int64_t> among_five;  // if there are more than five scores
};

struct TimelineInterval {
  Unit unit = Unit::Sequencer;
  int operation = -1;  // index into RunResult::operations, or -1 for another command
  std::uint64_t start = 0;
  std::uint64_t end = 0;
};

struct RunResult {
  static constexpr std::size_t kMaxMismatches = 100;

  std::string model;
  NpuConfig config;
  Mode mode = Mode::Timed;
  std::string system;  // in timed mode
  MemoryMode memory_mode = MemoryMode::SharedSram;
  int streams = 0;
  int cpu_operators = 0;

  std::int64_t samples = 1;
  bool is_data_set = false;
  bool compared = false;
  std::int64_t mismatched_samples = 0;
  std::vector<OutputMismatch> mismatches;  // the first kMaxMismatches
  std::vector<Array> outputs;              // of the last inference
  std::vector<std::string> output_names;
  std::vector<double> host_seconds;  // of each repeat
  std::vector<std::string> notes;    // what was assumed

  std::optional<Fault> fault;  // which ended the run
  std::string faulted_sample;  // in a data set
  int faulted_stream = 0;
  bool sanitized = false;
  std::vector<Finding> findings;
  std::optional<sim::RtlReport> rtl;

  // Of the last inference.
  std::vector<OperationRow> operations;
  std::uint64_t kernel_operations = 0;  // these two in timed mode, whatever is listed
  std::uint64_t macs = 0;
  // In timed mode: the sum over the streams, without their operations and timelines.
  std::optional<Profile> total;
  std::vector<TimelineInterval> timeline;  // if a page or a timeline was asked for
  std::optional<std::uint64_t> max_active_cycles;
  std::int64_t values_compared = 0;  // in one repeat

  driver::ModelFormat format = driver::ModelFormat::Tflite;
  std::string method;
  std::vector<std::string> skipped_operators;  // each name once
  std::vector<int> unknown_outputs;            // which depend on those, and so are empty
  double tolerance = 0;
  std::int64_t tolerated_values = 0;  // that differ within it

  sim::Bus bus = sim::Bus::Formula;  // these two in timed mode
  sim::Design design;
  std::vector<LayerRow> layers;  // given a source or a debug database; in the order they start
  std::optional<Accuracy> accuracy;

  double mac_use() const;
  bool over_budget() const;
  // No mismatch, finding, fault or broken budget. If RTL units were asked for, one was checked.
  bool passed() const;
  // The device faulted, and not because an RTL unit departed from it.
  bool faulted() const { return fault && !(rtl && rtl->mismatch); }
  // The fault, with the file, sample and stream in which it happened.
  std::string fault_message() const;

  std::string summary() const;  // whole lines
  std::string report_json() const;
  // Chrome's trace format, which Perfetto opens. Empty without cycles.
  std::string timeline_json() const;
  // One page without outside resources.
  std::string profile_html() const;
};

// A fault is part of the result.
RunResult run(const RunOptions& options);

}  // namespace npusim::conformance
