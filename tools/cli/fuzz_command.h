#pragma once

#include <cstdint>
#include <string>

#include "conformance/fuzz/fuzzer.h"
#include "tools/run/device_choice.h"

namespace npusim::cli {

struct FuzzCommandOptions {
  std::uint64_t seed = 1;
  std::uint64_t count = 1000;
  DeviceOptions device = {.mode = "both"};
  std::string npu;
  std::string family;
  std::string output_directory = ".";
  int max_failures = 5;
  bool coverage = false;  // list every bin
  bool require_coverage = false;
  std::string report;
};

// The library's options for the command's, and the RTL units that its timed devices share, if any.
struct FuzzSetup {
  explicit FuzzSetup(const FuzzCommandOptions& command);

  conformance::FuzzOptions options;
  std::shared_ptr<sim::Rtl> rtl;
};

int fuzz_command(const FuzzCommandOptions& options);

}  // namespace npusim::cli
