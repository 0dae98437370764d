#include "model/registers/register_file.h"

namespace npusim {
namespace {

// Architecture 1.0.6, with the product numbers of Arm's headers.
constexpr std::uint32_t kU55Id = 0x10064201;
constexpr std::uint32_t kU65Id = 0x10066001;

bool is_axi_limit(std::uint32_t offset) {
  return offset >= reg::AXI_LIMIT(0) && offset < reg::AXI_LIMIT(4);
}

bool is_region_base(std::uint32_t offset) {
  return offset >= reg::BASEP(0) && offset < reg::BASEP(kRegionCount);
}

std::uint32_t address_half(std::uint64_t address, std::uint32_t offset) {
  return static_cast<std::uint32_t>(address >> (offset % 8 * 8));
}

std::uint32_t fault_status_bits(const Fault& fault) {
  switch (fault.kind) {
    case FaultKind::BusError:
      return reg::status::kBusStatus | fault.axi_port << reg::status::kFaultingInterfaceShift |
             fault.axi_channel << reg::status::kFaultingChannelShift;
    case FaultKind::BadWeights:
      return reg::status::kWdFault;
    case FaultKind::BadCommand:
    case FaultKind::MissingStop:
      return reg::status::kCmdParseError;
    default:
      return 0;  // the simulator stopped the stream, and cmd_end_reached stays clear
  }
}

}  // namespace

std::uint32_t RegisterFile::read(std::uint32_t offset) const {
  if (Pmu::owns(offset)) return state_.pmu.read(offset);
  if (is_axi_limit(offset)) return state_.axi_limits[(offset - reg::AXI_LIMIT(0)) / 4];
  if (is_region_base(offset)) {
    return address_half(state_.region_bases[(offset - reg::BASEP(0)) / 8], offset);
  }
  switch (offset) {
    case reg::ID:
      return config_.product == Product::U55 ? kU55Id : kU65Id;
    case reg::STATUS:
      return state_.status;
    case reg::CMD:
      return state_.power_bits;
    case reg::RESET:
    case reg::PROT:
      return state_.protection;
    case reg::QBASE:
    case reg::QBASE_HI:
      return address_half(state_.stream_address, offset);
    case reg::QREAD:
      return state_.read_offset;
    case reg::QCONFIG:
      return state_.qconfig;
    case reg::QSIZE:
      return state_.stream_bytes;
    case reg::CONFIG:
      return config_.config_word();
    case reg::LOCK:
      return state_.lock;
    case reg::REGIONCFG:
      return state_.regioncfg;
    default:
      return 0;
  }
}

RegisterFile::Request RegisterFile::write(std::uint32_t offset, std::uint32_t value) {
  if (offset == reg::CMD) return write_command(value);
  if (offset == reg::RESET) {
    state_ = {.protection = value & 3};
    fault_.reset();
    return Request::Reset;
  }
  if (Pmu::owns(offset)) {
    state_.pmu.write(offset, value);
  } else if (offset == reg::LOCK) {
    if (state_.lock == 0 || value == 0) state_.lock = value;
  } else if (!running()) {
    write_setup(offset, value);
  }
  return Request::None;
}

RegisterFile::Request RegisterFile::write_command(std::uint32_t value) {
  state_.power_bits = value & (reg::cmd::kClockQEnable | reg::cmd::kPowerQEnable);
  state_.status &= ~(value >> reg::cmd::kClearIrqHistoryShift << reg::status::kIrqHistoryShift);
  if (value & reg::cmd::kClearIrq) {
    state_.status &= ~(reg::status::kIrqRaised | reg::status::kPmuIrqRaised);
  }
  if (running()) {
    state_.stop_requested |= (value & reg::cmd::kStopRequest) != 0;
    return Request::None;
  }
  if (!(value & reg::cmd::kRun) || (state_.status & reg::status::kFaults)) return Request::None;
  state_.status = (state_.status | reg::status::kRunning) & ~reg::status::kCmdEndReached;
  state_.stop_requested = false;
  fault_.reset();
  if (state_.resumable) return Request::Resume;
  state_.read_offset = 0;
  return Request::Start;
}

void RegisterFile::write_setup(std::uint32_t offset, std::uint32_t value) {
  if (is_axi_limit(offset)) {
    state_.axi_limits[(offset - reg::AXI_LIMIT(0)) / 4] = value;
  } else if (is_region_base(offset)) {
    write_address(state_.region_bases[(offset - reg::BASEP(0)) / 8], offset, value);
  } else if (offset == reg::QCONFIG) {
    state_.qconfig = value & 3;
  } else if (offset == reg::REGIONCFG) {
    state_.regioncfg = value & 0xFFFF;
  } else if (offset == reg::QBASE || offset == reg::QBASE_HI || offset == reg::QSIZE) {
    if (offset == reg::QSIZE) {
      state_.stream_bytes = value;
    } else {
      write_address(state_.stream_address, offset, value);
    }
    state_.status &= ~reg::status::kCmdEndReached;
    state_.resumable = false;
  }
}

void RegisterFile::write_address(std::uint64_t& address, std::uint32_t offset,
                                 std::uint32_t value) const {
  const unsigned shift = offset % 8 * 8;
  address = (address & ~(std::uint64_t{0xFFFFFFFF} << shift)) | std::uint64_t{value} << shift;
  address &= (std::uint64_t{1} << config_.address_bits) - 1;
}

StreamSetup RegisterFile::setup() const {
  StreamSetup setup{.address = state_.stream_address,
                    .bytes = state_.stream_bytes,
                    .region_bases = state_.region_bases,
                    .stream_limit = static_cast<int>(state_.qconfig),
                    .axi_limits = state_.axi_limits};
  for (int region = 0; region < kRegionCount; ++region) {
    setup.region_limits[region] = static_cast<int>(state_.regioncfg >> (2 * region) & 3);
  }
  return setup;
}

void RegisterFile::raise_irq(std::uint16_t mask) {
  state_.status |= reg::status::kIrqRaised | std::uint32_t{mask} << reg::status::kIrqHistoryShift;
}

void RegisterFile::stop(std::uint16_t mask) {
  raise_irq(mask);
  state_.status &= ~reg::status::kRunning;
  state_.resumable = state_.read_offset < state_.stream_bytes;
  if (!state_.stop_requested || !state_.resumable) state_.status |= reg::status::kCmdEndReached;
}

void RegisterFile::count(const PmuCounts& before, const PmuCounts& after) {
  if (state_.pmu.count(before, after)) state_.status |= reg::status::kPmuIrqRaised;
}

void RegisterFile::fail(Fault fault) {
  raise_irq(0);
  state_.status = (state_.status & ~reg::status::kRunning) | fault_status_bits(fault);
  state_.read_offset = fault.offset;
  state_.resumable = false;
  fault_ = std::move(fault);
}

}  // namespace npusim
