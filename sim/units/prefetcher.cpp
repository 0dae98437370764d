#include "sim/units/prefetcher.h"

#include <algorithm>
#include <bit>

namespace npusim::sim {
namespace {

constexpr std::uint64_t kLeastGrainBytes = 64;  // one burst

Sequence constant_sequence(const KernelTask& task, RegionSpan WeightStream::*part,
                           AxiChannel channel, const char* what) {
  const IssuedKernel& head = task.slots[0];
  Sequence sequence = {.channel = channel,
                       .what = what,
                       .region = (head.streams[0].*part).region.index,
                       .repeats = task.plan->positions(),
                       .owner = &head};
  for (std::size_t i = 0; i < head.streams.size(); ++i) {
    if (!head.streams[i].used) continue;
    const RegionSpan& span = head.streams[i].*part;
    sequence.spans[i] = {span.address(), span.address() + span.bytes};
    sequence.present[i] = head.operands.was_missing(channel, span.address());
  }
  return sequence;
}

}  // namespace

std::uint64_t Sequence::bytes_once() const {
  std::uint64_t bytes = 0;
  for (const ByteRange& span : spans) bytes += span.size();
  return bytes;
}

Sequence weight_sequence(const KernelTask& task) {
  return constant_sequence(task, &WeightStream::weights, AxiChannel::Weights, "weights");
}

Sequence scale_sequence(const KernelTask& task) {
  return constant_sequence(task, &WeightStream::scales, AxiChannel::Scales, "scale records");
}

void Prefetcher::reset(const UnitModule& consumer, BusSwitch& bus, std::uint64_t capacity_bytes,
                       int parts) {
  consumer_ = &consumer;
  bus_ = &bus;
  capacity_ = capacity_bytes;
  pass_bytes_ = std::max(kLeastGrainBytes, capacity_bytes / parts);
  grain_ = std::max(kLeastGrainBytes, std::bit_floor(pass_bytes_ / 2));
  requested_ = taken_ = released_ = 0;
  sources_.clear();
  reads_.clear();
  phase_ = Phase::Idle;
}

void Prefetcher::add(Cycle now, const Sequence& sequence) {
  const std::uint64_t bytes = sequence.bytes_once() * sequence.repeats;
  if (bytes == 0) return;
  const std::uint64_t capacity =
      std::max(pass_bytes_ + grain_, capacity_ * sequence.buffer_percent / 100);
  const Cycle round_trip = bus_->port(sequence.region).read_latency() +
                           pass_bytes_ / bus_->route(sequence.region).shape.beat_bytes;
  const Cycle refill_cycles = round_trip * (capacity_ - pass_bytes_) / (capacity - pass_bytes_);
  // Bytes of the sequence before may still be waiting to be taken.
  refill_cycles_ = sources_.empty() && taken_ == requested_
                       ? refill_cycles
                       : std::max(refill_cycles_, refill_cycles);
  sources_.push_back({sequence, 0, sequence.spans[0].begin, bytes, capacity});
  refill(now);
}

void Prefetcher::discard() {
  sources_.clear();
  taken_ = released_ = requested_;
}

std::uint64_t Prefetcher::take_runs(Source& source, std::uint64_t bytes) {
  Sequence& sequence = source.sequence;
  // A read that stops in the middle of a span does so between two bursts.
  const std::uint64_t alignment =
      std::min<std::uint64_t>(grain_, bus_->route(sequence.region).shape.burst_bytes);
  const std::uint64_t skew = bus_->route(sequence.region).skew;
  runs_.clear();
  std::uint64_t taken = 0;
  while (taken < bytes) {
    const ByteRange& span = sequence.spans[source.span];
    const std::uint64_t reach = source.address + bytes - taken;
    const std::uint64_t end = span.end <= reach ? span.end : ((reach - skew) & -alignment) + skew;
    if (end > source.address) {
      if (!sequence.present[source.span]) {
        runs_.push_back({.address = source.address, .bytes = end - source.address});
      }
      taken += end - source.address;
      source.address = end;
    }
    if (source.address != span.end) break;
    sequence.present[source.span] = false;
    source.span = (source.span + 1) % sequence.spans.size();
    source.address = sequence.spans[source.span].begin;
  }
  source.bytes_left -= taken;
  return taken;
}

void Prefetcher::refill(Cycle now) {
  while (!sources_.empty()) {
    Source& source = sources_.front();
    const std::uint64_t room = std::max(released_ + source.capacity, requested_) - requested_;
    const std::uint64_t bytes = source.bytes_left <= room ? source.bytes_left : room & -grain_;
    if (bytes == 0) return;

    requested_ += take_runs(source, bytes);
    const Sequence& sequence = source.sequence;
    Read& read = reads_.emplace_back();
    read.end = requested_;
    bus_->submit(now,
                 {.client = consumer_->unit(),
                  .channel = sequence.channel,
                  .what = sequence.what,
                  .region = sequence.region,
                  .runs = runs_,
                  .owner = sequence.owner},
                 read.transfer);
    if (source.bytes_left == 0) sources_.pop_front();
  }
}

Cycle Prefetcher::arrival(std::uint64_t position, Cycle earliest) {
  for (; reads_.front().end < position; reads_.pop_front()) {
    if (reads_.front().transfer.done == kNever) return kNever;
  }
  Read& read = reads_.front();
  Transfer& transfer = read.transfer;
  if (transfer.done <= earliest) return earliest;
  return std::max(earliest,
                  transfer.when(transfer.bytes - std::min(transfer.bytes, read.end - position)));
}

void Prefetcher::begin_pass(Cycle now, PacedWork& work) {
  part_ = work;
  if (work.bytes > pass_bytes_) {
    if (bus_->sends_bursts() ||
        work.cycles * (capacity_ - pass_bytes_) < work.bytes * refill_cycles_) {
      // One part of the buffer is worked on while the others refill.
      part_ = {work.cycles * pass_bytes_ / work.bytes, pass_bytes_};
    } else {
      // The buffer refills faster than this work drains it, so its size makes no difference.
      release(now, taken_ + work.bytes);
    }
  }
  work = {work.cycles - part_.cycles, work.bytes - part_.bytes};
  pass_.asked = now;
  first_byte_ = part_.bytes == 0 ? now : kNever;
  phase_ = Phase::Fetching;
}

bool Prefetcher::find_end(Cycle now) {
  if (first_byte_ == kNever) first_byte_ = arrival(taken_ + 1, now);
  if (first_byte_ == kNever) return false;
  pass_.end = first_byte_ + part_.cycles;
  if (part_.bytes != 0) pass_.end = arrival(taken_ + part_.bytes, std::max(now, pass_.end));
  if (pass_.end == kNever) return false;
  taken_ += part_.bytes;
  pass_.start = pass_.end - part_.cycles;
  return true;
}

bool Prefetcher::quiet() const {
  return std::ranges::none_of(reads_,
                              [](const Read& read) { return read.transfer.done == kNever; });
}

UnitState Prefetcher::state(Cycle now, Probes& probes) const {
  if (phase_ == Phase::Idle) return UnitState::Idle;
  // Until the last byte has come, the work is taken to go on from the first.
  const Cycle start = phase_ == Phase::Working ? pass_.start : first_byte_;
  if (start == kNever) return UnitState::WaitsForMemory;
  probes.changes_at(start);
  probes.changes_at(start + part_.cycles);
  return now >= start && now < start + part_.cycles ? UnitState::Busy : UnitState::WaitsForMemory;
}

}  // namespace npusim::sim
