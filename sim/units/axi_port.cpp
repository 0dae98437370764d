#include "sim/units/axi_port.h"

#include <algorithm>
#include <bit>

#include "model/base/integers.h"

namespace npusim::sim {
namespace {

constexpr int kUnlimited = std::numeric_limits<int>::max();

int or_unlimited(int limit) { return limit == 0 ? kUnlimited : limit; }

}  // namespace

AxiPort::AxiPort(const PortTiming& timing, const UnitParameters& parameters, int ports)
    : port_bits_(std::countr_zero(static_cast<unsigned>(ports))),
      pipeline_cycles_(parameters.bus_pipeline_cycles),
      pulse_on_(timing.pulse_on),
      cap_(timing.bandwidth_cap == 0 ? kNever
                                     : static_cast<std::uint64_t>(timing.bandwidth_cap) * ports) {
  reads_.latency = parameters.latency(timing.read_latency);
  reads_.max_outstanding = or_unlimited(timing.max_reads);
  writes_.latency = parameters.latency(timing.write_latency);
  writes_.max_outstanding = or_unlimited(timing.max_writes);
  if (timing.pulse_off != 0 || timing.bandwidth_cap != 0) {
    period_cycles_ = pulse_on_ + timing.pulse_off;
  }
}

double AxiPort::peak_beats_per_cycle(int burst_beats, int limit) const {
  const std::uint64_t round_beats = std::min(limit, reads_.max_outstanding) * burst_beats;
  const Cycle round_trip = std::max(reads_.latency + burst_beats, round_beats);
  const double unpulsed =
      static_cast<double>(round_beats << port_bits_) / static_cast<double>(round_trip);
  if (period_cycles_ == 0) return unpulsed;
  std::uint64_t beats = ceil_div(pulse_on_, round_trip) * round_beats << port_bits_;
  if (cap_ < beats) beats = round_up(cap_, burst_beats);
  return std::min(unpulsed, static_cast<double>(beats) / static_cast<double>(period_cycles_));
}

inline AxiPort::Period& AxiPort::open_period(Cycle& time) {
  if (Period& last = periods_[current_]; time - last.start < pulse_on_ && last.beats < cap_) {
    return last;
  }
  for (std::uint64_t index = time / period_cycles_;; time = ++index * period_cycles_) {
    const Cycle start = index * period_cycles_;
    current_ = index % periods_.size();
    Period& period = periods_[current_];
    if (period.start < start) period = {start, 0};
    // A period whose entry a later one has taken counts as spent.
    if (period.start == start && time - start < pulse_on_ && period.beats < cap_) return period;
  }
}

inline std::uint64_t AxiPort::bursts_in_period(const Period& period, const Channel& channel,
                                               const Traffic& left, std::uint64_t slots,
                                               Cycle round_trip) const {
  std::uint64_t bursts = left.bursts;
  // The burst that reaches the cap still passes.
  if (const std::uint64_t budget = cap_ - period.beats; budget < left.beats) {
    bursts = ceil_div(budget * left.bursts, left.beats);
  }
  const std::uint64_t free_slots = slots - channel.round_bursts;
  if (bursts <= free_slots) return bursts;
  const Cycle closes = period.start + pulse_on_;
  // The usual case, found without a division: the last round starts before the pulse ends.
  if (channel.round_end < closes && bursts * round_trip <= (closes - channel.round_end) * slots) {
    return bursts;
  }
  const std::uint64_t rounds =
      closes > channel.round_end ? ceil_div(closes - channel.round_end, round_trip) : 0;
  return std::min(bursts, free_slots + rounds * slots);
}

TransferTimes AxiPort::serve(Channel& channel, Cycle now, Traffic left, int limit,
                             std::uint64_t buffer_beats) {
  if (left.bursts == 0) return {now, now, now};
  const std::uint64_t burst_beats = ceil_div(left.beats, left.bursts);
  std::uint64_t slots = static_cast<std::uint64_t>(std::min(limit, channel.max_outstanding))
                        << port_bits_;
  if (buffer_beats != 0) slots = std::clamp<std::uint64_t>(buffer_beats / burst_beats, 1, slots);
  const Cycle round_trip = channel.latency + data_cycles(burst_beats);

  Cycle time = std::max(now, channel.last_address);
  Cycle first = kNever;
  while (left.bursts > 0) {
    if (channel.round_bursts >= slots) time = std::max(time, channel.round_end);
    Period* period = period_cycles_ == 0 ? nullptr : &open_period(time);
    if (time >= channel.round_end) {
      channel.round_end = time + round_trip;
      channel.round_bursts = 0;
    }

    Traffic part = left;
    if (period != nullptr) {
      part.bursts = bursts_in_period(*period, channel, left, slots, round_trip);
      if (part.bursts < left.bursts) part.beats = left.beats * part.bursts / left.bursts;
      period->beats += part.beats;
    }
    left = {left.bursts - part.bursts, left.beats - part.beats};

    const Cycle data_start = std::max(channel.data_free, time + channel.latency);
    first = std::min(first, data_start + data_cycles(std::min(burst_beats, part.beats)));
    channel.data_free = data_start + data_cycles(part.beats);
    channel.round_bursts += part.bursts;
    if (channel.round_bursts > slots) {
      const std::uint64_t rounds = (channel.round_bursts - 1) / slots;
      channel.round_bursts -= rounds * slots;
      channel.round_end += rounds * round_trip;
      time = channel.round_end - round_trip;
      channel.data_free =
          std::max(channel.data_free,
                   time + channel.latency + data_cycles(channel.round_bursts * burst_beats));
    }
  }
  // Addresses cannot run further ahead of a busy data bus than the outstanding bursts reach.
  const Cycle reach = channel.latency + data_cycles(slots * burst_beats);
  channel.last_address = std::max(time, channel.data_free - std::min(channel.data_free, reach));
  return {channel.last_address, first + pipeline_cycles_, channel.data_free + pipeline_cycles_};
}

}  // namespace npusim::sim
