#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace npusim::traces {

// "STATUS", "BASEP1_HI"; empty for any other offset than those of <npusim/model/registers.h>.
std::string register_name(std::uint32_t offset);
std::optional<std::uint32_t> register_offset(std::string_view name);

// The bits of a register that read the same in either mode and on any system.
std::uint32_t repeatable_bits(std::uint32_t offset, bool faulted);

}  // namespace npusim::traces
