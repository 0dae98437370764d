// A failure's report holds the shell command that repeats it. This is the one place where the
// library knows the command's flags.
#pragma once

#include <npusim/conformance/options.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace npusim::conformance {

std::string device_flags(const DeviceOptions& device);
std::string repeat_command(std::uint64_t seed, std::string_view kind, const NpuConfig& npu,
                           std::string_view flags);

}  // namespace npusim::conformance
