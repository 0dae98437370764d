#pragma once

#include <npusim/model/config.h>

#include <cstdint>
#include <string>

namespace npusim::traces {

// "STATUS", "BASEP1_HI"; empty for an offset that has no register.
std::string register_name(const NpuConfig& config, std::uint32_t offset);

// The bits of a register that read the same in either mode and on any system.
std::uint32_t repeatable_bits(const NpuConfig& config, std::uint32_t offset, bool faulted);

}  // namespace npusim::traces
