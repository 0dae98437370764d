// What the CPU was doing, in words. Source: the Armv8-M Architecture Reference Manual's registers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "sim/firmware/board_memory.h"
#include "sim/firmware/image.h"

namespace npusim::sim::firmware {

class Qemu;

struct CpuState {
  std::uint32_t sp = 0;
  std::uint32_t lr = 0;
  std::uint32_t pc = 0;
  std::uint32_t exception = 0;  // that is being handled, or 0

  // From QEMU's dump of the registers.
  static CpuState parse(std::string_view dump);
  bool handles_fault() const { return exception >= 3 && exception <= 7; }
};

// The CPU must be at the first instruction of a fault's handler.
// "the CPU took a HardFault at 0x100002a4 (main+0x12): nothing answers at the address 0x90"
std::string describe_fault(const CpuState& cpu, std::uint32_t last_block, Qemu& qemu,
                           const BoardMemory& memory, const Image& image);

// "asleep in WFI at 0x100002a4 (wait+0x4)"
std::string describe_activity(const CpuState& cpu, const BoardMemory& memory, const Image& image);

bool is_irq_enabled(Qemu& qemu, int irq);

}  // namespace npusim::sim::firmware
