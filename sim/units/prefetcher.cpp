#include "sim/units/prefetcher.h"

#include <algorithm>
#include <bit>

namespace npusim::sim {
namespace {

constexpr std::uint64_t kLeastGrainBytes = 64;               // one burst
constexpr std::uint64_t kOneBurst = std::uint64_t{1} << 32;  // in fixed point

}  // namespace

void Prefetcher::reset(std::uint64_t capacity_bytes) {
  capacity_ = capacity_bytes;
  grain_ = std::max(kLeastGrainBytes, std::bit_floor(capacity_bytes / 4));
  requested_ = taken_ = released_ = 0;
  sources_.clear();
  requests_.clear();
}

void Prefetcher::add(Cycle now, const Sequence& sequence) {
  const Traffic& traffic = sequence.traffic;
  if (traffic.beats == 0) return;
  const Channel& channel = *sequence.channel;
  const Cycle refill_cycles =
      channel.port->read_latency() + capacity_ / 2 / channel.shape.beat_bytes;
  // Bytes of the sequence before may still be waiting to be taken.
  refill_cycles_ = sources_.empty() && taken_ == requested_
                       ? refill_cycles
                       : std::max(refill_cycles_, refill_cycles);
  const double share = static_cast<double>(traffic.bursts) / static_cast<double>(traffic.beats);
  sources_.push() = {&channel, traffic, static_cast<std::uint64_t>(share * kOneBurst)};
  refill(now);
}

Traffic Prefetcher::Source::split_off(std::uint64_t beats) {
  Traffic part = left;
  if (beats < left.beats) {
    const std::uint64_t bursts = burst_fraction + beats * bursts_per_beat;
    part = {std::max<std::uint64_t>(1, bursts / kOneBurst), beats};
    burst_fraction = bursts % kOneBurst;
  }
  // Whatever is left takes at least one burst.
  left = {left.bursts - std::min(left.bursts - 1, part.bursts), left.beats - part.beats};
  return part;
}

void Prefetcher::refill(Cycle now) {
  while (!sources_.empty()) {
    Source& source = sources_.front();
    const int beat_shift =
        std::countr_zero(static_cast<unsigned>(source.channel->shape.beat_bytes));
    const std::uint64_t room = released_ + capacity_ - requested_;
    const std::uint64_t whole_grains = room & ~(grain_ - 1);  // the grain is a power of two
    const std::uint64_t rest = source.left.beats << beat_shift;
    const std::uint64_t bytes = rest <= room ? rest : whole_grains;
    if (bytes == 0) return;

    remember(bytes, source.channel->read(now, source.split_off(bytes >> beat_shift)));
    if (source.left.beats != 0) return;
    sources_.pop();
  }
}

// When the list is full, its last request grows to take in the new one.
void Prefetcher::remember(std::uint64_t bytes, const Transfer& transfer) {
  requested_ += bytes;
  if (!requests_.full()) {
    requests_.push() = {requested_, bytes, transfer};
    return;
  }
  Request& last = requests_.back();
  last = {requested_, last.bytes + bytes, last.transfer};
  last.transfer.done = std::max(last.transfer.done, transfer.done);
}

Cycle Prefetcher::arrival(std::uint64_t position, Cycle now) {
  while (requests_.front().end < position) requests_.pop();
  const Request& request = requests_.front();
  if (request.transfer.done <= now) return now;
  return std::max(now, request.transfer.before_last(request.end - position, request.bytes));
}

Pass Prefetcher::take(Cycle now, PacedWork& work) {
  PacedWork part = work;
  if (const std::uint64_t most = capacity_ / 2; work.bytes > most) {
    const bool drains_faster_than_refill = work.cycles * most < work.bytes * refill_cycles_;
    if (drains_faster_than_refill) {
      // One half of the buffer is worked on while the other refills.
      part = {work.cycles * most / work.bytes, most};
    } else {
      // The buffer refills faster than this work drains it, so its size makes no difference.
      released_ = taken_ + work.bytes;
      refill(now);
    }
  }
  work = {work.cycles - part.cycles, work.bytes - part.bytes};
  if (part.bytes == 0) return {now, now + part.cycles};

  const Cycle first = arrival(taken_ + 1, now);
  taken_ += part.bytes;
  const Cycle end = arrival(taken_, first + part.cycles);
  return {end - part.cycles, end};
}

}  // namespace npusim::sim
