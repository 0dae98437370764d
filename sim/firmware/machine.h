// A board at work: QEMU's CPU, the NPU and the devices between them.
#pragma once

#include <npusim/model/device.h>
#include <npusim/sim/system.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "sim/firmware/board_memory.h"
#include "sim/firmware/image.h"
#include "sim/firmware/qemu.h"

namespace npusim::sim::firmware {

// The rate of QEMU's SysTick on this board. An instruction takes 1.024 of these cycles.
inline constexpr std::uint64_t kCpuHertz = 32'000'000;
inline constexpr int kSemihostingConsole = -1;

struct CpuAccess {
  ByteRange bytes;
  bool store = false;
  std::uint32_t instruction = 0;  // its address
};

struct MachineOptions {
  QemuOptions cpu;
  std::uint32_t vector_table = 0;
  System system;  // until the firmware sets the timing adapters
  std::uint64_t npu_cycle_limit = kDefaultCycleLimit;

  bool stop_at_eot = true;  // these two look at UART 0
  std::string stop_text;
  double timeout_seconds = 0;  // 0 is no limit, in both
  std::uint64_t cpu_cycle_limit = 0;

  // Gets the number of a UART, or kSemihostingConsole.
  std::function<void(int source, std::string_view text)> on_output;
  // If set, gets the CPU's accesses while a stream runs, and returns whether it wants more of them.
  std::function<bool(const CpuAccess&)> on_access;
  std::function<void()> on_poll;  // ten times a second; it may throw
};

struct Ending {
  enum class Kind { Stopped, Exited, TimedOut, CpuFault };

  Kind kind = Kind::Stopped;
  std::optional<int> exit_code;  // given to semihosting
  // Of a fault, or for a time-out what the CPU was doing.
  std::string cause;
  std::uint64_t cpu_cycles = 0;
  bool npu_running = false;
  std::optional<bool> npu_irq_enabled;  // at a time-out
  System system;                        // of the last stream
  std::set<std::string> notes;
};

// Runs the firmware in `memory` to its end, and leaves the device as it is then. The device must
// have the memory mapped. Throws Error if QEMU fails.
Ending run_machine(const BoardMemory& memory, const Image& image, Device& device,
                   const MachineOptions& options);

}  // namespace npusim::sim::firmware
