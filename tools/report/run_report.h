// Everything that is known about a run, and the forms in which it is shown.
#pragma once

#include <npusim/model/profile.h>

#include <optional>
#include <string>
#include <vector>

#include "tools/run/data_run.h"
#include "tools/run/runner.h"

namespace npusim::cli {

// A kernel operation or DMA.
struct OperationRow {
  int stream = 0;
  Command command;
  std::string name;  // of its source layer, given a debug database
  // In timed mode. Its times count from the start of the model's first stream.
  std::optional<OperationProfile> profile;

  bool is_dma() const { return std::holds_alternative<DmaOperation>(command); }
  // "8x8x16 -> 8x8x32, 3x3/2" or "4096 bytes"
  std::string geometry() const;
};

struct TimelineInterval {
  Unit unit = Unit::Sequencer;
  int operation = -1;  // index into RunReport::operations, or -1 for another command
  std::uint64_t start = 0;
  std::uint64_t end = 0;
};

struct RunReport {
  std::string model;
  NpuConfig config;
  std::string mode;
  std::string system;  // in timed mode
  MemoryMode memory_mode = MemoryMode::SharedSram;
  int streams = 0;
  int cpu_operators = 0;
  std::vector<driver::ModelTensor> outputs;

  std::vector<OperationRow> operations;
  std::uint64_t kernel_operations = 0;  // these two in timed mode, whatever is listed
  std::uint64_t macs = 0;
  // In timed mode: the sum over the streams, without their operations and timelines.
  std::optional<Profile> total;
  std::vector<TimelineInterval> timeline;
  std::vector<Finding> findings;
  std::optional<sim::RtlReport> rtl;
  DataResult data;
  int faulted_stream = 0;
  std::optional<std::uint64_t> max_active_cycles;

  double mac_use() const;
  bool over_budget() const;
  // No mismatch, finding, fault or broken budget.
  bool passed() const;
  // The fault, with the file, sample and stream in which it happened.
  std::string fault_message() const;
};

inline constexpr std::size_t kCostliestOperations = 5;

// Costliest is enough for run_summary(), and saves time and memory on long streams.
enum class ListedOperations { All, Costliest };

// The report of the runner's last inference. Throws Error for a debug database that does not fit.
RunReport make_run_report(const Runner& runner, DataResult data, const std::string& debug_db = {},
                          ListedOperations listed = ListedOperations::All);

std::string run_report_json(const RunReport& report);
std::string run_summary(const RunReport& report);
// Chrome's trace format, which Perfetto opens. Needs DeviceOptions::timeline.
std::string timeline_json(const RunReport& report);
// One page without outside resources.
std::string profile_html(const RunReport& report);

}  // namespace npusim::cli
