#include "sim/firmware/peripherals.h"

#include <fmt/format.h>
#include <npusim/model/registers.h>

#include <algorithm>
#include <utility>

namespace npusim::sim::firmware {
namespace {

constexpr std::uint32_t kAdapterBytes = 0x200;
constexpr std::uint32_t kAdapterMaxOfBoth = 0x08;
constexpr std::uint32_t kAdapterVersion = 0x38;

struct AdapterRegister {
  std::uint32_t offset;
  std::uint32_t mask;
  int PortTiming::*field;
};

constexpr std::array<AdapterRegister, 7> kAdapterRegisters = {{
    {0x00, 0x3F, &PortTiming::max_reads},
    {0x04, 0x3F, &PortTiming::max_writes},
    {0x0C, 0xFFF, &PortTiming::read_latency},
    {0x10, 0xFFF, &PortTiming::write_latency},
    {0x14, 0xFFFF, &PortTiming::pulse_on},
    {0x18, 0xFFFF, &PortTiming::pulse_off},
    {0x1C, 0xFFFF, &PortTiming::bandwidth_cap},
}};

const AdapterRegister* adapter_register(std::uint32_t offset) {
  const auto* found =
      std::ranges::find(kAdapterRegisters, offset % kAdapterBytes, &AdapterRegister::offset);
  return found == kAdapterRegisters.end() ? nullptr : found;
}

constexpr std::uint32_t kDwtControl = CpuCounters::kDwtAddress;
constexpr std::uint32_t kDwtCycles = CpuCounters::kDwtAddress + 0x004;
constexpr std::uint32_t kPmuCycles = CpuCounters::kPmuAddress + 0x07C;
constexpr std::uint32_t kPmuEnableSet = CpuCounters::kPmuAddress + 0xC00;
constexpr std::uint32_t kPmuEnableClear = CpuCounters::kPmuAddress + 0xC20;
constexpr std::uint32_t kPmuOverflowClear = CpuCounters::kPmuAddress + 0xC80;
constexpr std::uint32_t kPmuType = CpuCounters::kPmuAddress + 0xE00;
constexpr std::uint32_t kPmuControl = CpuCounters::kPmuAddress + 0xE04;

}  // namespace

TimingAdapters::TimingAdapters(const Board& board, System system)
    : axi1_offset_(board.axi1_adapter_offset), initial_(system), current_(std::move(system)) {}

std::optional<int> TimingAdapters::port_at(std::uint32_t offset) const {
  const std::uint32_t base = offset - offset % kAdapterBytes;
  if (base != 0 && base != axi1_offset_) return std::nullopt;
  return base == 0 ? 0 : 1;
}

std::uint32_t TimingAdapters::read(std::uint32_t offset) const {
  constexpr std::uint32_t kVersion = 0x1117;
  if (offset % kAdapterBytes == kAdapterVersion) return kVersion;
  const std::optional<int> port = port_at(offset);
  const AdapterRegister* known = adapter_register(offset);
  if (!port || known == nullptr) return others_.read(offset);
  return static_cast<std::uint32_t>(current_.ports[*port].*known->field);
}

void TimingAdapters::write(std::uint32_t offset, std::uint32_t value) {
  const std::optional<int> port = port_at(offset);
  const AdapterRegister* known = adapter_register(offset);
  if (!port || known == nullptr) return others_.write(offset, value);
  current_.ports[*port].*known->field = static_cast<int>(value & known->mask);
}

System TimingAdapters::system(std::set<std::string>& notes) const {
  System system = current_;
  if (system != initial_) system.name = "set by the firmware";
  for (int index = 0; index < 2; ++index) {
    if (others_.read(index * axi1_offset_ + kAdapterMaxOfBoth) != 0) {
      notes.insert(
          fmt::format("the timing adapter of AXI{} has a MAXRW, which is not modelled", index));
    }
    PortTiming& port = system.ports[index];
    if (port.pulse_on != 0 || (port.pulse_off == 0 && port.bandwidth_cap == 0)) continue;
    port.pulse_off = port.bandwidth_cap = 0;
    notes.insert(fmt::format(
        "the timing adapter of AXI{} has PULSE_ON 0, so its PULSE_OFF and BWCAP were left out",
        index));
  }
  return system;
}

void CpuCounters::count(std::uint64_t now) {
  const auto passed = static_cast<std::uint32_t>(now - std::exchange(counted_until_, now));
  if ((words_[kDwtControl] & 1) != 0) words_[kDwtCycles] += passed;
  if ((words_[kPmuControl] & 1) != 0 && words_[kPmuEnableSet] >> 31 != 0) {
    words_[kPmuCycles] += passed;
  }
}

std::uint32_t CpuCounters::read(std::uint32_t address, std::uint64_t now) {
  constexpr std::uint32_t kEightCountersAndCycles = 0x5F08;
  count(now);
  if (address == kPmuType) return kEightCountersAndCycles;
  return words_[address == kPmuEnableClear ? kPmuEnableSet : address];
}

void CpuCounters::write(std::uint32_t address, std::uint32_t value, std::uint64_t now) {
  constexpr std::uint32_t kResetEvents = 1 << 1;
  constexpr std::uint32_t kResetCycles = 1 << 2;
  count(now);
  if (address == kPmuEnableSet) {
    words_[kPmuEnableSet] |= value;
  } else if (address == kPmuEnableClear) {
    words_[kPmuEnableSet] &= ~value;
  } else if (address == kPmuControl) {
    if ((value & kResetCycles) != 0) words_[kPmuCycles] = 0;
    words_[address] = value & ~(kResetEvents | kResetCycles);
  } else if (address != kPmuOverflowClear) {
    words_[address] = value;
  }
}

void NpuClock::read_status() {
  running_ = (device_.read32(reg::STATUS) & reg::status::kRunning) != 0;
}

void NpuClock::catch_up(std::uint64_t now) {
  while (now_ < now) {
    const std::optional<std::uint64_t> passed = device_.run_for(now - now_, limit_);
    if (!passed) break;
    now_ += *passed;
    read_status();
    if (!running_) break;
  }
  now_ = now;
}

void NpuClock::write(std::uint32_t offset, std::uint32_t value) {
  device_.write32(offset, value);
  if (offset != reg::CMD && offset != reg::RESET) return;
  if (!running_) started_ = now_;
  read_status();
}

std::uint64_t NpuClock::next_tick() const {
  return now_ + std::clamp<std::uint64_t>((now_ - started_) / 128, 256, 65536);
}

}  // namespace npusim::sim::firmware
