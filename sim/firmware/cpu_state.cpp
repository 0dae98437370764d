#include "sim/firmware/cpu_state.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <charconv>
#include <vector>

#include "model/base/errors.h"
#include "sim/firmware/qemu.h"

namespace npusim::sim::firmware {
namespace {

constexpr std::uint32_t kNvicEnables = 0xE000'E100;
constexpr std::uint32_t kFaultStatus = 0xE000'ED28;  // CFSR
constexpr std::uint32_t kMpuFaultAddress = 0xE000'ED34;
constexpr std::uint32_t kBusFaultAddress = 0xE000'ED38;

constexpr std::uint16_t kWfe = 0xBF20;
constexpr std::uint16_t kWfi = 0xBF30;
constexpr std::uint16_t kBranchToItself = 0xE7FE;
constexpr std::uint16_t kSemihostingCall = 0xBEAB;

struct FaultBit {
  int bit;  // of CFSR
  std::string_view cause;
  std::uint32_t address_register = 0;
};

constexpr std::array<FaultBit, 16> kFaultBits = {{
    {0, "no code may run at that address"},
    {1, "the MPU forbids the address", kMpuFaultAddress},
    {3, "the MPU forbids the stack on return from an exception"},
    {4, "the MPU forbids the stack on entry to an exception"},
    {8, "no memory holds the instruction"},
    {9, "nothing answers at the address", kBusFaultAddress},
    {10, "a bus error came after its instruction"},
    {11, "no memory holds the stack on return from an exception"},
    {12, "no memory holds the stack on entry to an exception"},
    {16, "the instruction is undefined on a Cortex-M55"},
    {17, "a branch went to an even address, which is not Thumb code"},
    {18, "the return from an exception is not valid"},
    {19, "the FPU and Helium are not enabled in CPACR"},
    {20, "the stack overflowed its limit"},
    {24, "an access is not aligned"},
    {25, "a division by zero"},
}};

std::uint32_t dumped_register(std::string_view dump, std::string_view label) {
  const std::size_t at = dump.find(label);
  if (at == std::string_view::npos) {
    throw Error(fmt::format("QEMU's dump of the CPU's registers lacks {}", label));
  }
  std::uint32_t value = 0;
  std::from_chars(dump.data() + at + label.size(), dump.data() + dump.size(), value, 16);
  return value;
}

std::string exception_name(std::uint32_t exception) {
  constexpr std::uint32_t kFirstIrq = 16;
  constexpr std::array<std::string_view, kFirstIrq> kNames = {
      "", "Reset", "NMI", "HardFault", "MemManage fault", "BusFault", "UsageFault", "SecureFault",
      "", "",      "",    "SVCall",    "DebugMonitor",    "",         "PendSV",     "SysTick"};
  return exception < kFirstIrq ? std::string(kNames[exception])
                               : fmt::format("IRQ {}", exception - kFirstIrq);
}

std::uint16_t opcode_at(const BoardMemory& memory, std::uint32_t address) {
  return static_cast<std::uint16_t>(memory.word(address));
}

}  // namespace

CpuState CpuState::parse(std::string_view dump) {
  return {dumped_register(dump, "R13="), dumped_register(dump, "R14="),
          dumped_register(dump, "R15="), dumped_register(dump, "XPSR=") & 0x1FF};
}

std::string describe_fault(const CpuState& cpu, std::uint32_t last_block, Qemu& qemu,
                           const BoardMemory& memory, const Image& image) {
  std::vector<std::string> causes;
  const std::uint32_t status = qemu.read_word(kFaultStatus);
  for (const FaultBit& each : kFaultBits) {
    if ((status >> each.bit & 1) == 0) continue;
    causes.emplace_back(each.cause);
    if (each.address_register == 0) continue;
    causes.back() += " " + image.place(qemu.read_word(each.address_register));
  }

  // The CPU has pushed eight registers, on the stack that a bit of LR names. QEMU shows only the
  // pointer of the main stack.
  constexpr std::uint32_t kOnProcessStack = 1 << 2;
  constexpr std::uint32_t kPushedLr = 20;
  constexpr std::uint32_t kPushedPc = 24;
  std::string where = "in a thread, at or just after " + image.place(last_block);
  if ((cpu.lr & kOnProcessStack) == 0) {
    const std::uint32_t pc = memory.word(cpu.sp + kPushedPc);
    const std::uint32_t caller = memory.word(cpu.sp + kPushedLr) & ~1U;
    where = "at " + image.place(pc);
    if (image.symbol_at(pc) == nullptr && image.symbol_at(caller) != nullptr) {
      where += ", called from " + image.place(caller);
    }
    if (opcode_at(memory, pc) == kSemihostingCall) {
      causes.push_back(
          fmt::format("it calls semihosting, which is off without {}", option("semihosting")));
    }
  }
  return fmt::format("the CPU took a {} {}{}{}", exception_name(cpu.exception), where,
                     causes.empty() ? "" : ": ", fmt::join(causes, "; "));
}

std::string describe_activity(const CpuState& cpu, const BoardMemory& memory, const Image& image) {
  // A CPU that sleeps has passed the instruction, and a loop around a WFE is short.
  constexpr std::uint32_t kWaitLoopBytes = 8;
  std::string_view activity = "running";
  std::uint32_t address = cpu.pc;
  for (std::uint32_t at = cpu.pc - kWaitLoopBytes; at != cpu.pc + kWaitLoopBytes; at += 2) {
    if (opcode_at(memory, at) == kWfe) activity = "waiting in WFE";
  }
  if (opcode_at(memory, cpu.pc) == kBranchToItself) activity = "in an endless loop";
  if (opcode_at(memory, cpu.pc - 2) == kWfi) {
    activity = "asleep in WFI";
    address -= 2;
  }
  return fmt::format(
      "{} at {}{}", activity, image.place(address),
      cpu.exception == 0 ? "" : ", in the handler of " + exception_name(cpu.exception));
}

bool is_irq_enabled(Qemu& qemu, int irq) {
  return (qemu.read_word(kNvicEnables + 4 * (irq / 32)) >> irq % 32 & 1) != 0;
}

}  // namespace npusim::sim::firmware
