#include <fmt/format.h>
#include <npusim/model/device.h>
#include <npusim/model/registers.h>

#include <algorithm>

#include "model/core/family.h"

namespace npusim {
namespace {

void check_register_offset(const NpuConfig& config, std::uint32_t offset) {
  const std::uint32_t block_bytes = registers_of(config).layout().block_bytes;
  if (offset % 4 != 0 || offset >= block_bytes) {
    throw Error(fmt::format("{:#x} is no register: offsets are multiples of 4 below {:#x}", offset,
                            block_bytes));
  }
}

NpuConfig known_config(const NpuConfig& config) {
  if (std::ranges::count(NpuConfig::all(), config) == 0) {
    throw Error("the NpuConfig is none of npusim's configurations; use NpuConfig::from_name");
  }
  return config;
}

}  // namespace

Device::Device(const NpuConfig& config)
    : config_(known_config(config)), memory_(config.address_bits, observers_) {}

std::uint32_t Device::read32(std::uint32_t offset) {
  check_register_offset(config_, offset);
  const std::uint32_t value = read_register(offset);
  for (DeviceObserver* observer : observers_) observer->on_register_read(offset, value);
  return value;
}

void Device::write32(std::uint32_t offset, std::uint32_t value) {
  check_register_offset(config_, offset);
  for (DeviceObserver* observer : observers_) observer->on_register_write(offset, value);
  write_register(offset, value);
}

bool Device::run_until_irq(std::uint64_t cycle_limit) {
  run(cycle_limit);
  // A request that came too late to stop this stream must not stop the next one.
  interrupted_ = false;
  const bool raised = irq();
  for (DeviceObserver* observer : observers_) observer->on_wait_for_irq(raised);
  return raised;
}

std::optional<std::uint64_t> Device::run_for(std::uint64_t cycles, std::uint64_t cycle_limit) {
  constexpr std::uint64_t kMostCycles = std::uint64_t{1} << 48;  // the PMU's range
  if (cycles > kMostCycles) {
    throw Error(fmt::format("cannot run for {} cycles; the most is {}", cycles, kMostCycles));
  }
  const std::optional<std::uint64_t> passed = run_bounded(cycles, cycle_limit);
  if (!passed) return std::nullopt;
  interrupted_ = false;
  for (DeviceObserver* observer : observers_) observer->on_wait_for_irq(irq());
  return passed;
}

std::optional<std::uint64_t> Device::run_bounded(std::uint64_t /*cycles*/,
                                                 std::uint64_t cycle_limit) {
  if ((read_register(reg::STATUS) & reg::status::kRunning) == 0) return std::nullopt;
  run(cycle_limit);
  return 0;
}

void Device::add_observer(DeviceObserver& observer) { observers_.push_back(&observer); }

void Device::remove_observer(DeviceObserver& observer) { std::erase(observers_, &observer); }

}  // namespace npusim
