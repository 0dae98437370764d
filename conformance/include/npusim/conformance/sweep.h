// Has Vela compile one model for many NPUs and memory systems, and runs each result.
#pragma once

#include <npusim/conformance/options.h>
#include <npusim/model/config.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace npusim::conformance {

struct SweepOptions {
  std::string source;  // a .tflite that Vela has not compiled
  // Each NPU is tried with each system and each memory mode.
  std::vector<NpuConfig> npus;           // none: all
  std::vector<std::string> systems;      // as sim::System::load() takes them; none: the NPU's own
  std::vector<MemoryMode> memory_modes;  // none: the NPU's own
  std::vector<std::string> inputs;       // as in RunOptions
  std::uint64_t seed = 1;
  std::uint64_t cycle_limit = kDefaultCycleLimit;

  std::string vela = "vela";              // the program, which is looked for on PATH
  std::vector<std::string> vela_options;  // further arguments for each call
  int jobs = 0;                           // worker processes; 0 is one for each core

  // Files to write.
  std::string output_directory;  // for the compiled models
  std::string report;
  std::string html;

  Progress progress;  // in rows
};

struct SweepRow {
  NpuConfig config;
  std::string system;
  MemoryMode memory_mode = MemoryMode::SharedSram;
  std::vector<std::string> vela_arguments;  // without the model and the output folder

  // Whether all outputs equal the reference's. Absent, with no figures, if it did not run.
  std::optional<bool> exact;
  std::string problem;  // why it did not run, or the first mismatch
  std::uint64_t cycles = 0;
  double clock_mhz = 0;
  std::uint64_t arena_bytes = 0;
  std::uint64_t fast_scratch_bytes = 0;  // SRAM beside the arena
  std::uint64_t flash_bytes = 0;
  int cpu_operators = 0;  // whose time is not counted
  std::string file;       // in the output directory

  double seconds() const {
    return clock_mhz > 0 ? static_cast<double>(cycles) / clock_mhz / 1e6 : 0;
  }
};

struct SweepResult {
  std::string source;
  std::int64_t samples = 0;  // that each row was compared on
  std::vector<SweepRow> rows;
  std::vector<std::string> notes;  // what was assumed

  bool passed() const;          // every row ran and is exact
  std::string summary() const;  // whole lines
  std::string report_json() const;
  // One page without outside resources.
  std::string html() const;
};

// A combination that Vela refuses, or that faults, is a row with a problem. Throws Error if Vela
// cannot be started, or compiles none of them.
SweepResult sweep(const SweepOptions& options);

}  // namespace npusim::conformance
