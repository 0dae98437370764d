// Drives a device through its registers, in the order that Arm's driver does.
#pragma once

#include <npusim/model/device.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>

namespace npusim::driver {

struct Launch {
  // Device addresses, multiples of 16. A region left at 0 is unbound, and using it is a fault.
  std::array<std::uint64_t, kRegionCount> region_bases = {};
  // Decides each region's AXI port. Absent: the default for the device's product.
  std::optional<MemoryMode> memory_mode;
  std::uint64_t cycle_limit = kDefaultCycleLimit;
  // A port for single regions, in the place of the memory mode's: 0 is SRAM and 1 external memory.
  std::array<std::optional<int>, kRegionCount> region_ports = {};
};

// Resets the device, starts the stream that lies at `stream` in its memory, and waits for its end.
// Throws Error for a misaligned base, and DeviceFault if the device faults.
void run_stream(Device& device, ByteRange stream, const Launch& launch);
// The same for words on the host, which are mapped while they run.
void run_stream(Device& device, std::span<const std::uint32_t> words, const Launch& launch);

}  // namespace npusim::driver
