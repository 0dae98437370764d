// fuzz() on any devices, so that tests can give it broken ones.
#pragma once

#include <npusim/conformance/fuzz.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "conformance/bench/device_choice.h"
#include "conformance/fuzz/program_kind.h"

namespace npusim::conformance {

struct FuzzPlan {
  // Program n depends on seed + n alone, however a range of seeds is split up.
  std::uint64_t seed = 1;
  std::uint64_t count = 100;
  std::vector<DeviceMaker> devices;
  std::optional<NpuConfig> npu;  // by default, each seed picks one
  std::string kind;              // likewise
  // Where the traces of failures go. Empty for none.
  std::filesystem::path trace_directory;
  int max_failures = 5;  // the run ends there
  int shrink_runs = 1500;
  std::string repeat_flags;  // what else the command that repeats a failure needs
  Progress progress;
};

// Throws Error for an unknown kind of program, or if a device cannot be made or a trace written.
FuzzResult run_programs(const FuzzPlan& plan);

}  // namespace npusim::conformance
