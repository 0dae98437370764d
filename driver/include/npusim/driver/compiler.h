// Compiles a graph into one command stream, and tunes its schedules (docs/tuning.md).
#pragma once

#include <npusim/driver/model.h>
#include <npusim/driver/pattern.h>
#include <npusim/driver/program.h>
#include <npusim/model/device.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace npusim::driver::graph {

// The best schedule that a search found for one operation.
struct TuningRecord {
  std::string target;    // NPU, system and memory mode
  std::string workload;  // the operation's kind, types, shapes and window
  std::string site;      // where in which graph it was measured
  Schedule schedule;
  bool bricks = false;  // its output is NHCWB16

  bool operator==(const TuningRecord&) const = default;
};

class TuningLog {
 public:
  static constexpr int kFormatVersion = 1;

  // Both throw Error. load() names the file.
  static TuningLog parse(std::string_view json);
  static TuningLog load(const std::string& path);
  std::string to_json() const;
  // Whole or not at all. The records of a log that is already there stay, so tuners can share one.
  void save(const std::string& path) const;

  // Replaces a record with the same target, workload and site.
  void add(TuningRecord record);
  // The record from that site, else the first of the workload from another, else null.
  const TuningRecord* find(std::string_view target, std::string_view workload,
                           std::string_view site) const;
  const std::vector<TuningRecord>& records() const { return records_; }

 private:
  std::vector<TuningRecord> records_;
};

struct CompileOptions {
  NpuConfig npu;
  std::optional<MemoryMode> memory_mode;  // the NPU's default if absent
  std::string system = "default";         // names the memory system in a tuning log
  bool fuse = true;
  std::vector<Rewrite> rewrites;  // the user's: they go before the fusions, and also without them
  // The most that both weight buffers may take together; 0 reads weights where they are stored.
  std::uint64_t weight_buffer_bytes = std::uint64_t{64} << 10;
  std::uint64_t fast_scratch_bytes = std::uint64_t{384} << 10;  // with dedicated SRAM
  // Inputs and outputs that were captured in a blocked format stay in it, so nothing is repacked.
  // The model then takes and gives them as Tensor::physical() shows them.
  bool keep_formats = false;
};

// One operation of the stream. A node that is repeated over a batch appears once.
struct PlannedOperation {
  std::string node;
  std::string workload;
  Schedule schedule;
  bool bricks = false;
  bool from_log = false;
};

struct Compilation {
  Model model;  // for a Session
  Graph graph;  // after the rewrites
  std::vector<PlannedOperation> operations;
};

// Throws Error, with the node's name, for what exceeds a limit of the hardware.
Compilation compile(const Graph& graph, const CompileOptions& options = {},
                    const TuningLog& log = {});

struct TuneOptions {
  // Makes a timed device for CompileOptions::npu and ::system.
  std::function<std::unique_ptr<Device>()> make_device;
  int trials = 256;  // for each operation; a space of no more schedules is searched whole
  std::uint64_t seed = 1;
  // Called as trials finish. It may throw to stop the search, which leaves the log as it was.
  std::function<void(int done, int total)> progress;
};

struct TunedOperation {
  std::string node;
  std::string workload;
  std::int64_t space = 0;  // schedules
  int trials = 0;          // 0 if the log had the answer
  bool exhaustive = false;
};

struct TuningReport {
  std::uint64_t untuned_cycles = 0;  // of the whole graph
  std::uint64_t tuned_cycles = 0;
  std::vector<TunedOperation> operations;
};

// Searches for the operations that the log has not measured in this graph, checks that the winners
// change no value, and adds them to the log. Throws Error or DeviceFault.
TuningReport tune(const Graph& graph, const CompileOptions& options, const TuneOptions& tuning,
                  TuningLog& log);

// A model of one stream as a file in Vela's raw format (.npz).
Bytes to_vela_raw(const Model& model);

}  // namespace npusim::driver::graph
