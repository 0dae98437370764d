// What every family forbids. Errors are DeviceFaults without an offset or a command.
#pragma once

#include <npusim/model/device.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace npusim {

[[noreturn]] void reject_command(std::string cause);
[[noreturn]] void reject_misaligned(std::string_view owner, std::string_view what,
                                    std::uint64_t value, unsigned alignment);

// The alignment is a power of two.
inline void require_aligned(std::string_view owner, std::string_view what, std::uint64_t value,
                            unsigned alignment) {
  if ((value & (alignment - 1)) != 0) reject_misaligned(owner, what, value, alignment);
}

void validate_setup(const StreamSetup& setup);
void validate_alignment(std::string_view name, const FeatureMap& map);
// The block against the hardware's largest, and its input window against the host's memory.
void validate_sizes(const KernelOperation& op, const Shape3& largest_block);

}  // namespace npusim
