#include "model/core/pmu.h"

namespace npusim {
namespace {

constexpr std::uint32_t kEventMask = 0x3FF;
// Of PMCAXI_CHAN.
constexpr std::uint32_t kChannelMask = 0xF;
constexpr std::uint32_t kFilterByChannel = 1U << 10;
constexpr std::uint64_t kCycleMask = (std::uint64_t{1} << 48) - 1;

}  // namespace

std::uint64_t count_of_event(const PmuCounts& counts, std::uint32_t type) {
  using reg::PmuEvent;
  constexpr std::uint32_t kAxi1EventOffset = 0x100;
  const auto event = static_cast<PmuEvent>(type);
  const auto busy = [&](Unit unit) { return counts.busy_cycles[static_cast<std::size_t>(unit)]; };
  const auto mac = [&](StallCause cause) {
    return counts.mac_stalls[static_cast<std::size_t>(cause)];
  };
  const auto output = [&](StallCause cause) {
    return counts.output_stalls[static_cast<std::size_t>(cause)];
  };
  const PmuCounts::Port& port = counts.ports[type >= kAxi1EventOffset ? 1 : 0];
  switch (event) {
    case PmuEvent::Cycle:
      return counts.active_cycles + counts.idle_cycles;
    case PmuEvent::NpuIdle:
      return counts.idle_cycles;
    case PmuEvent::NpuActive:
      return counts.active_cycles;
    case PmuEvent::StalledOnBlockDependency:
      return mac(StallCause::BlockDependency) + output(StallCause::BlockDependency);
    case PmuEvent::MacActive:
      return busy(Unit::MacArray);
    case PmuEvent::MacStalledByWeights:
      return mac(StallCause::WeightRead) + mac(StallCause::WeightDecode);
    case PmuEvent::MacStalledByAccumulators:
      return mac(StallCause::OutputStage) + mac(StallCause::OutputWrite);
    case PmuEvent::MacStalledByInput:
      return mac(StallCause::InputRead);
    case PmuEvent::OutputActive:
      return busy(Unit::OutputStage);
    case PmuEvent::OutputStalledByWrites:
      return output(StallCause::OutputWrite);
    case PmuEvent::OutputStalledByInput:
      return output(StallCause::InputRead);
    case PmuEvent::WeightDecoderActive:
      return busy(Unit::WeightDecoder);
    case PmuEvent::Axi0ReadsAccepted:
    case PmuEvent::Axi1ReadsAccepted:
      return port.read_bursts;
    case PmuEvent::Axi0ReadBeats:
    case PmuEvent::Axi1ReadBeats:
      return port.read_beats;
    case PmuEvent::Axi0WritesAccepted:
    case PmuEvent::Axi1WritesAccepted:
      return port.write_bursts;
    case PmuEvent::Axi0WriteBeats:
    case PmuEvent::Axi1WriteBeats:
      return port.write_beats;
    default:
      return 0;
  }
}

bool Pmu::is_event_counter(std::uint32_t offset) const {
  return offset >= reg::PMEVCNTR(0) && offset < reg::PMEVCNTR(layout_->event_counters);
}

bool Pmu::is_event_type(std::uint32_t offset) const {
  return offset >= reg::PMEVTYPER(0) && offset < reg::PMEVTYPER(layout_->event_counters);
}

PmuCounts Pmu::on_selected_channel(PmuCounts counts) const {
  const std::size_t channel = axi_channel_ & kChannelMask;
  counts.ports = {};
  if (channel < counts.channels.size()) counts.ports = counts.channels[channel];
  return counts;
}

std::uint64_t Pmu::happened(std::uint32_t event, const PmuCounts& before,
                            const PmuCounts& after) const {
  if (axi_channel_ & kFilterByChannel) {
    return layout_->count_of(on_selected_channel(after), event) -
           layout_->count_of(on_selected_channel(before), event);
  }
  return layout_->count_of(after, event) - layout_->count_of(before, event);
}

std::uint32_t Pmu::read(std::uint32_t offset) const {
  offset -= layout_->displacement;
  if (is_event_counter(offset)) return counters_[(offset - reg::PMEVCNTR(0)) / 4];
  if (is_event_type(offset)) return events_[(offset - reg::PMEVTYPER(0)) / 4];
  switch (offset) {
    case reg::PMCR:
      return control_ | layout_->event_counters << reg::pmcr::kCounterCountShift;
    case reg::PMCNTENSET:
    case reg::PMCNTENCLR:
      return enables_;
    case reg::PMOVSSET:
    case reg::PMOVSCLR:
      return overflows_;
    case reg::PMINTSET:
    case reg::PMINTCLR:
      return interrupts_;
    case reg::PMCCNTR:
      return static_cast<std::uint32_t>(cycles_);
    case reg::PMCCNTR_HI:
      return static_cast<std::uint32_t>(cycles_ >> 32);
    case reg::PMCCNTR_CFG:
      return cycle_events_;
    case reg::PMCAXI_CHAN:
      return axi_channel_;
    default:
      return 0;
  }
}

void Pmu::write(std::uint32_t offset, std::uint32_t value) {
  offset -= layout_->displacement;
  const auto set_or_clear = [&](std::uint32_t& bits, std::uint32_t set_offset) {
    if (offset == set_offset) bits |= value;
    if (offset == set_offset + 4) bits &= ~value;
  };
  set_or_clear(enables_, reg::PMCNTENSET);
  set_or_clear(overflows_, reg::PMOVSSET);
  set_or_clear(interrupts_, reg::PMINTSET);
  if (is_event_counter(offset)) counters_[(offset - reg::PMEVCNTR(0)) / 4] = value;
  if (is_event_type(offset)) events_[(offset - reg::PMEVTYPER(0)) / 4] = value;
  if (offset == reg::PMCR) write_control(value);
  if (offset == reg::PMCCNTR) cycles_ = cycles_ >> 32 << 32 | value;
  if (offset == reg::PMCCNTR_HI) {
    cycles_ = (std::uint64_t{value} << 32 | static_cast<std::uint32_t>(cycles_)) & kCycleMask;
  }
  if (offset == reg::PMCCNTR_CFG) {
    cycle_events_ = value;
    cycles_started_ = (value & kEventMask) == 0;
  }
  if (offset == reg::PMCAXI_CHAN) axi_channel_ = value;
}

void Pmu::write_control(std::uint32_t value) {
  control_ = value & (reg::pmcr::kEnable | reg::pmcr::kMaskEnable);
  if (value & reg::pmcr::kResetEvents) counters_ = {};
  if (value & reg::pmcr::kResetCycles) cycles_ = 0;
}

void Pmu::mask(std::uint16_t parameter) {
  if (control_ & reg::pmcr::kMaskEnable) {
    control_ = reg::pmcr::kMaskEnable | (parameter & reg::pmcr::kEnable);
  }
}

bool Pmu::cycle_counter_runs(const PmuCounts& before, const PmuCounts& after) {
  if (happened(cycle_events_ & kEventMask, before, after) != 0) {
    cycles_started_ = true;
  } else if (happened(cycle_events_ >> 16 & kEventMask, before, after) != 0) {
    cycles_started_ = false;
  }
  return cycles_started_ && (enables_ & reg::kPmuCycleCounter);
}

bool Pmu::count(const PmuCounts& before, const PmuCounts& after) {
  if (!enabled()) return false;
  std::uint32_t overflowed = 0;
  if (cycle_counter_runs(before, after)) {
    cycles_ += happened(static_cast<std::uint32_t>(reg::PmuEvent::Cycle), before, after);
    if (cycles_ > kCycleMask) overflowed |= reg::kPmuCycleCounter;
    cycles_ &= kCycleMask;
  }
  for (int i = 0; i < layout_->event_counters; ++i) {
    if (!(enables_ >> i & 1)) continue;
    const std::uint64_t sum = counters_[i] + happened(events_[i], before, after);
    if (sum > UINT32_MAX) overflowed |= 1U << i;
    counters_[i] = static_cast<std::uint32_t>(sum);
  }
  overflows_ |= overflowed;
  return (overflowed & interrupts_) != 0;
}

}  // namespace npusim
