#pragma once

#include <string>
#include <vector>

#include "tools/run/device_choice.h"

namespace npusim::cli {

struct CheckOptions {
  std::vector<std::string> paths;
  DeviceOptions device;  // its mode may be "both"
  std::string memory_mode;
  std::uint64_t cycle_limit = kDefaultCycleLimit;
  bool sanitize = true;
  int jobs = 0;  // 0: one for each core
  unsigned timeout_seconds = 0;
  std::string shard = "1/1";
  std::string junit;
  std::string report;
};

int check_command(const CheckOptions& options);

}  // namespace npusim::cli
