// The host's registers, with the names, offsets and bits of Arm's driver.
#pragma once

#include <npusim/model/config.h>

#include <cstdint>

namespace npusim::reg {

inline constexpr std::uint32_t kBlockBytes = 0x1000;

inline constexpr std::uint32_t ID = 0x000;
inline constexpr std::uint32_t STATUS = 0x004;
inline constexpr std::uint32_t CMD = 0x008;
inline constexpr std::uint32_t RESET = 0x00C;
inline constexpr std::uint32_t QBASE = 0x010;
inline constexpr std::uint32_t QBASE_HI = 0x014;
inline constexpr std::uint32_t QREAD = 0x018;
inline constexpr std::uint32_t QCONFIG = 0x01C;
inline constexpr std::uint32_t QSIZE = 0x020;
inline constexpr std::uint32_t PROT = 0x024;
inline constexpr std::uint32_t CONFIG = 0x028;
inline constexpr std::uint32_t LOCK = 0x02C;
inline constexpr std::uint32_t REGIONCFG = 0x03C;
constexpr std::uint32_t AXI_LIMIT(int index) { return 0x040 + 4 * index; }
constexpr std::uint32_t BASEP(int region) { return 0x080 + 8 * region; }
constexpr std::uint32_t BASEP_HI(int region) { return BASEP(region) + 4; }

// The U85 has these in place of LOCK and AXI_LIMIT. Its block has 0x2000 bytes, and its performance
// monitor, with eight event counters, lies kFarPmuOffset above the offsets given below.
inline constexpr std::uint32_t COND_STATUS = 0x030;
inline constexpr std::uint32_t POWER_CTRL = 0x038;
constexpr std::uint32_t MEM_ATTR(int index) { return 0x040 + 4 * index; }
inline constexpr std::uint32_t AXI_SRAM = 0x050;
inline constexpr std::uint32_t AXI_EXT = 0x054;
inline constexpr std::uint32_t kFarPmuOffset = 0x1000;

namespace status {
inline constexpr std::uint32_t kRunning = 1U << 0;
inline constexpr std::uint32_t kIrqRaised = 1U << 1;
inline constexpr std::uint32_t kBusStatus = 1U << 2;
inline constexpr std::uint32_t kResetStatus = 1U << 3;
inline constexpr std::uint32_t kCmdParseError = 1U << 4;
inline constexpr std::uint32_t kCmdEndReached = 1U << 5;
inline constexpr std::uint32_t kPmuIrqRaised = 1U << 6;
inline constexpr std::uint32_t kWdFault = 1U << 7;
inline constexpr std::uint32_t kEccFault = 1U << 8;
inline constexpr std::uint32_t kBranchFault = 1U << 9;  // the U85's, in place of kWdFault
inline constexpr int kFaultingInterfaceShift = 11;
inline constexpr int kFaultingChannelShift = 12;
inline constexpr int kIrqHistoryShift = 16;
// Only a reset clears these, and the NPU does not start while one is set.
inline constexpr std::uint32_t kFaults = kBusStatus | kCmdParseError | kWdFault | kEccFault;
}  // namespace status

namespace cmd {
inline constexpr std::uint32_t kRun = 1U << 0;
inline constexpr std::uint32_t kClearIrq = 1U << 1;
inline constexpr std::uint32_t kClockQEnable = 1U << 2;
inline constexpr std::uint32_t kPowerQEnable = 1U << 3;
inline constexpr std::uint32_t kStopRequest = 1U << 4;
inline constexpr int kClearIrqHistoryShift = 16;
}  // namespace cmd

// The performance monitor.
inline constexpr std::uint32_t PMCR = 0x180;
inline constexpr std::uint32_t PMCNTENSET = 0x184;
inline constexpr std::uint32_t PMCNTENCLR = 0x188;
inline constexpr std::uint32_t PMOVSSET = 0x18C;
inline constexpr std::uint32_t PMOVSCLR = 0x190;
inline constexpr std::uint32_t PMINTSET = 0x194;
inline constexpr std::uint32_t PMINTCLR = 0x198;
inline constexpr std::uint32_t PMCCNTR = 0x1A0;
inline constexpr std::uint32_t PMCCNTR_HI = 0x1A4;
inline constexpr std::uint32_t PMCCNTR_CFG = 0x1A8;  // start event, and stop event << 16
inline constexpr std::uint32_t PMCAXI_CHAN = 0x1AC;
constexpr std::uint32_t PMEVCNTR(int counter) { return 0x300 + 4 * counter; }
constexpr std::uint32_t PMEVTYPER(int counter) { return 0x380 + 4 * counter; }

// In the set and clear registers, event counter n has bit n, and the cycle counter this one.
inline constexpr std::uint32_t kPmuCycleCounter = 1U << 31;
inline constexpr int kPmuEventCounters = 4;

namespace pmcr {
inline constexpr std::uint32_t kEnable = 1U << 0;
inline constexpr std::uint32_t kResetEvents = 1U << 1;
inline constexpr std::uint32_t kResetCycles = 1U << 2;
inline constexpr std::uint32_t kMaskEnable = 1U << 3;  // NPU_OP_PMU_MASK may change kEnable
inline constexpr int kCounterCountShift = 11;
}  // namespace pmcr

// The events that are modelled. Any other may be selected, and never counts.
enum class PmuEvent : std::uint32_t {
  None = 0x00,
  Cycle = 0x11,
  NpuIdle = 0x20,
  StalledOnBlockDependency = 0x21,
  NpuActive = 0x23,
  MacActive = 0x30,
  MacStalledByWeights = 0x35,
  MacStalledByAccumulators = 0x36,
  MacStalledByInput = 0x37,
  OutputActive = 0x40,
  OutputStalledByWrites = 0x45,
  OutputStalledByInput = 0x48,
  WeightDecoderActive = 0x50,
  Axi0ReadsAccepted = 0x80,
  Axi0ReadBeats = 0x82,
  Axi0WritesAccepted = 0x84,
  Axi0WriteBeats = 0x87,
  Axi1ReadsAccepted = 0x180,
  Axi1ReadBeats = 0x182,
  Axi1WritesAccepted = 0x184,
  Axi1WriteBeats = 0x187,
};

// AXI_LIMIT with 64-byte bursts and these outstanding transactions.
constexpr std::uint32_t axi_limit(int reads, int writes) {
  return static_cast<std::uint32_t>(reads - 1) << 16 | static_cast<std::uint32_t>(writes - 1) << 24;
}
// A U65 gets 128-byte bursts, as Arm's evaluation kit sets them.
constexpr std::uint32_t default_axi_limit(const NpuConfig& config) {
  return config.product == Product::U55 ? axi_limit(32, 16) : axi_limit(64, 32) | 1;
}

// QCONFIG and REGIONCFG for a memory mode. Regions 3 to 7 lie where the arena does.
constexpr std::uint32_t qconfig(MemoryMode mode) { return mode == MemoryMode::SramOnly ? 0 : 2; }
constexpr std::uint32_t regioncfg(MemoryMode mode) {
  if (mode == MemoryMode::SramOnly) return 0;
  return mode == MemoryMode::SharedSram ? 0x0013 : 0xFFDF;
}

}  // namespace npusim::reg
