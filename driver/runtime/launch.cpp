#include <fmt/format.h>
#include <npusim/driver/launch.h>
#include <npusim/model/registers.h>

#include "driver/runtime/memory_leases.h"
#include "model/base/bytes.h"
#include "model/core/family.h"

namespace npusim::driver {
namespace {

void check_base_address(const Device& device, std::uint64_t address, int region) {
  const bool too_high = address >> device.config().address_bits != 0;
  if (address % 16 == 0 && !too_high) return;
  const Buffer* buffer = device.memory().buffer_at(address);
  throw Error(
      fmt::format("{}{} starts at {:#x}, {}",
                  region < 0 ? "the command stream" : fmt::format("region {}", region),
                  buffer != nullptr ? fmt::format(" (buffer '{}')", buffer->name) : "", address,
                  too_high ? "which the NPU cannot address" : "which is not aligned to 16 bytes"));
}

void reset_npu(Device& device) {
  device.write32(reg::RESET, 0);
  if ((device.read32(reg::STATUS) & reg::status::kResetStatus) != 0 ||
      device.read32(reg::PROT) != 0) {
    throw Error("the NPU did not come out of reset");
  }
  for (const auto& [offset, value] : registers_of(device.config()).layout().driver_settings) {
    device.write32(offset, value);
  }
}

// The high word follows the low one, on an NPU whose addresses need it.
void write_address(Device& device, std::uint32_t offset, std::uint64_t address) {
  device.write32(offset, static_cast<std::uint32_t>(address));
  if (device.config().address_bits > 32)
    device.write32(offset + 4, static_cast<std::uint32_t>(address >> 32));
}

void write_command(Device& device, std::uint32_t bits) {
  constexpr std::uint32_t kKept = reg::cmd::kClockQEnable | reg::cmd::kPowerQEnable;
  device.write32(reg::CMD, (device.read32(reg::CMD) & kKept) | bits);
}

// REGIONCFG has two bits for each region, of which the upper one is the port.
std::uint32_t region_config(const Launch& launch, MemoryMode mode) {
  std::uint32_t value = reg::regioncfg(mode);
  for (int region = 0; region < kRegionCount; ++region) {
    const std::optional<int>& port = launch.region_ports[region];
    const std::uint32_t field = 3U << 2 * region;
    if (port) value = *port == 0 ? value & ~field : value | field;
  }
  return value;
}

void start_stream(Device& device, ByteRange stream, const Launch& launch) {
  const MemoryMode mode = launch.memory_mode.value_or(default_memory_mode(device.config()));
  write_address(device, reg::QBASE, stream.begin);
  device.write32(reg::QSIZE, static_cast<std::uint32_t>(stream.size()));
  device.write32(reg::QCONFIG, reg::qconfig(mode));
  for (int region = 0; region < kRegionCount; ++region) {
    if (launch.region_bases[region] != 0)
      write_address(device, reg::BASEP(region), launch.region_bases[region]);
  }
  device.write32(reg::REGIONCFG, region_config(launch, mode));
  write_command(device, reg::cmd::kRun);
}

// An IRQ command interrupts the host in mid-stream, and the NPU runs on.
std::uint32_t wait_for_end(Device& device, std::uint64_t cycle_limit) {
  for (;;) {
    const bool interrupted = device.run_until_irq(cycle_limit);
    write_command(device, reg::cmd::kClearIrq);
    const std::uint32_t status = device.read32(reg::STATUS);
    if (!interrupted || (status & reg::status::kRunning) == 0) return status;
  }
}

}  // namespace

void run_stream(Device& device, ByteRange stream, const Launch& launch) {
  check_base_address(device, stream.begin, -1);
  for (int region = 0; region < kRegionCount; ++region) {
    check_base_address(device, launch.region_bases[region], region);
  }
  if (stream.size() > UINT32_MAX) throw Error("the command stream is too long for QSIZE");
  reset_npu(device);
  start_stream(device, stream, launch);
  const std::uint32_t status = wait_for_end(device, launch.cycle_limit);
  if (device.fault()) throw DeviceFault(*device.fault());
  if ((status & registers_of(device.config()).layout().fault_bits) != 0 ||
      (status & reg::status::kCmdEndReached) == 0) {
    throw DeviceFault(
        {.offset = device.read32(reg::QREAD),
         .cause = fmt::format("the NPU stopped before the end of its stream, with STATUS {:#x}",
                              status)});
  }
}

void run_stream(Device& device, std::span<const std::uint32_t> words, const Launch& launch) {
  if (words.empty()) throw Error("the command stream is empty");
  MemoryLeases leases(device.memory());
  const ByteRange stream =
      leases.map("command stream", words.size_bytes(), StorageDescriptor::Role::Constant);
  device.memory().write(stream.begin, as_byte_span(words));
  run_stream(device, stream, launch);
}

}  // namespace npusim::driver
