#include "model/core/register_file.h"

#include "model/core/family.h"

namespace npusim {

RegisterFile::RegisterFile(const NpuConfig& config)
    : map_(registers_of(config)),
      config_word_(config.config_word()),
      words_(map_.layout().block_bytes / 4),
      pmu_(map_.layout().pmu) {
  reset();
}

void RegisterFile::reset() {
  for (const RegisterSpec& spec : map_.layout().table) word(spec.offset) = spec.reset;
  word(reg::CONFIG) = config_word_;
  pmu_ = Pmu(map_.layout().pmu);
  stop_requested_ = resumable_ = false;
  fault_.reset();
}

bool RegisterFile::is_pmu_register(std::uint32_t offset) const {
  const RegisterSpec* spec = map_.find(offset);
  return spec != nullptr && spec->access == RegisterSpec::Access::Pmu;
}

std::uint32_t RegisterFile::read(std::uint32_t offset) const {
  return is_pmu_register(offset) ? pmu_.read(offset) : word(offset);
}

RegisterFile::Request RegisterFile::write(std::uint32_t offset, std::uint32_t value) {
  const RegisterSpec* spec = map_.find(offset);
  if (spec == nullptr) return Request::None;
  switch (spec->access) {
    case RegisterSpec::Access::ReadOnly:
      break;
    case RegisterSpec::Access::Control:
      return write_control(*spec, value);
    case RegisterSpec::Access::Pmu:
      pmu_.write(offset, value & spec->mask);
      break;
    case RegisterSpec::Access::Setup:
      if (running()) break;
      word(offset) = value & spec->mask;
      if (offset == reg::QBASE || offset == reg::QBASE_HI || offset == reg::QSIZE) {
        word(reg::STATUS) &= ~reg::status::kCmdEndReached;
        resumable_ = false;
      }
      break;
  }
  return Request::None;
}

RegisterFile::Request RegisterFile::write_control(const RegisterSpec& spec, std::uint32_t value) {
  if (spec.offset == reg::RESET) {
    reset();
    word(reg::RESET) = word(reg::PROT) = value & spec.mask;
    return Request::Reset;
  }
  // A lock that is held can only be released.
  if (spec.offset == reg::LOCK && word(reg::LOCK) != 0 && value != 0) return Request::None;
  word(spec.offset) = value & spec.mask;
  return spec.offset == reg::CMD ? write_command(value) : Request::None;
}

RegisterFile::Request RegisterFile::write_command(std::uint32_t value) {
  std::uint32_t& status = word(reg::STATUS);
  status &= ~(value >> reg::cmd::kClearIrqHistoryShift << reg::status::kIrqHistoryShift);
  if (value & reg::cmd::kClearIrq) {
    status &= ~(reg::status::kIrqRaised | reg::status::kPmuIrqRaised);
  }
  if (running()) {
    stop_requested_ |= (value & reg::cmd::kStopRequest) != 0;
    return Request::None;
  }
  if (!(value & reg::cmd::kRun) || (status & map_.layout().fault_bits)) return Request::None;
  status = (status | reg::status::kRunning) & ~reg::status::kCmdEndReached;
  stop_requested_ = false;
  fault_.reset();
  if (resumable_) return Request::Resume;
  set_read_offset(0);
  return Request::Start;
}

std::uint64_t RegisterFile::address(std::uint32_t low_offset) const {
  return std::uint64_t{word(low_offset + 4)} << 32 | word(low_offset);
}

StreamSetup RegisterFile::setup() const {
  StreamSetup setup{.address = address(reg::QBASE), .bytes = word(reg::QSIZE)};
  for (int region = 0; region < kRegionCount; ++region) {
    setup.region_bases[region] = address(reg::BASEP(region));
  }
  map_.read_routes(words_, setup);
  return setup;
}

void RegisterFile::raise_irq(std::uint16_t mask) {
  word(reg::STATUS) |= reg::status::kIrqRaised | std::uint32_t{mask}
                                                     << reg::status::kIrqHistoryShift;
}

void RegisterFile::stop(std::uint16_t mask) {
  raise_irq(mask);
  word(reg::STATUS) &= ~reg::status::kRunning;
  resumable_ = word(reg::QREAD) < word(reg::QSIZE);
  if (!stop_requested_ || !resumable_) word(reg::STATUS) |= reg::status::kCmdEndReached;
}

void RegisterFile::count(const PmuCounts& before, const PmuCounts& after) {
  if (pmu_.count(before, after)) word(reg::STATUS) |= reg::status::kPmuIrqRaised;
}

void RegisterFile::fail(Fault fault) {
  raise_irq(0);
  word(reg::STATUS) = (word(reg::STATUS) & ~reg::status::kRunning) | map_.status_of(fault);
  set_read_offset(fault.offset);
  resumable_ = false;
  fault_ = std::move(fault);
}

}  // namespace npusim
