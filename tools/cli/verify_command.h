#pragma once

#include <npusim/model/device.h>

#include <cstdint>
#include <string>
#include <vector>

namespace npusim::cli {

struct VerifyOptions {
  std::string source;
  std::string compiled;
  std::vector<std::string> inputs;
  std::uint64_t seed = 1;
  std::string debug_db;
  std::uint64_t cycle_limit = kDefaultCycleLimit;
  std::string dump;
  std::string report;
};

int verify_command(const VerifyOptions& options);

}  // namespace npusim::cli
