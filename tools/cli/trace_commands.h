#pragma once

#include <npusim/model/memory.h>

#include <cstdint>
#include <string>

#include "tools/run/device_choice.h"

namespace npusim::cli {

struct ReplayOptions {
  std::string trace;
  DeviceOptions device;
  bool sanitize = false;
  std::uint64_t cycle_limit = kDefaultCycleLimit;
  std::uint64_t memory_limit = Memory::kDefaultLimitBytes;
  std::string record;
  std::string report;
};

int replay_command(const ReplayOptions& options);

struct ConvertOptions {
  std::string trace;
  std::string output;
  std::string form;  // "text" or "binary"; if empty, text unless the output ends in ".trace"
};

int convert_command(const ConvertOptions& options);

int diff_traces(const std::string& a, const std::string& b);

}  // namespace npusim::cli
