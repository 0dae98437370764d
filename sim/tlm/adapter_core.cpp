#include "sim/tlm/adapter_core.h"

#include <algorithm>
#include <utility>

namespace npusim::sim {
namespace {

// The base protocol has one channel for all requests, so a read that was left open would hold up
// the writes. Requests therefore wait inside, and only this many of one kind push back.
constexpr std::size_t kWaitingRoom = 256;

}  // namespace

void AdapterCore::configure(const PortTiming& timing, const sc_core::sc_time& period,
                            int beat_bytes, int ports) {
  const Ticks cycle = period.value();
  const auto set = [&](Direction& direction, Ticks latency, std::size_t slots) {
    direction.data = {cycle, ports};
    direction.latency = latency * cycle;
    direction.slots = slots * ports;
  };
  set(directions_[0], timing.read_latency, timing.max_reads);
  set(directions_[1], timing.write_latency, timing.max_writes);
  beat_bytes_ = beat_bytes;
  pulse_on_ = cycle * timing.pulse_on;
  const bool pulsed = timing.pulse_off != 0 || timing.bandwidth_cap != 0;
  pulse_period_ = pulsed ? pulse_on_ + cycle * timing.pulse_off : 0;
  pulse_start_ = now_in_ticks();
  cap_ = static_cast<std::uint64_t>(timing.bandwidth_cap) * ports;
  pulse_beats_ = 0;
}

void AdapterCore::forget() {
  if (held_) directions_[0].waiting.push_back(*held_);
  held_.reset();
  for (Direction& direction : directions_) {
    for (std::deque<Passage>* passages : {&direction.waiting, &direction.admitted}) {
      for (const Passage& passage : *passages) let_go(*passage.payload);
      passages->clear();
    }
    direction.ends.clear();
  }
  wake_.cancel();
}

bool AdapterCore::accept(const Passage& passage) {
  Direction& direction = directions_[passage.payload->is_write() ? 1 : 0];
  if (direction.waiting.size() >= kWaitingRoom) {
    held_ = passage;
    return false;
  }
  direction.waiting.push_back(passage);
  if (direction.waiting.size() == 1) notify_at(wake_, passage.time);
  return true;
}

Ticks AdapterCore::admission(Direction& direction, Ticks now) {
  if (direction.waiting.empty()) return kNoTime;
  while (!direction.ends.empty() && direction.ends.front() <= now) direction.ends.pop_front();
  if (direction.slots != 0 &&
      direction.admitted.size() + direction.ends.size() >= direction.slots) {
    return direction.ends.empty() ? kNoTime : direction.ends.front();
  }
  const Ticks due = std::max(direction.waiting.front().time, requester_->free());
  if (due > now || pulse_period_ == 0) return due;
  if (now - pulse_start_ >= pulse_period_) {
    pulse_start_ = now - (now - pulse_start_) % pulse_period_;
    pulse_beats_ = 0;
  }
  // The burst that reaches the cap still passes.
  const bool open = now - pulse_start_ < pulse_on_ && (cap_ == 0 || pulse_beats_ < cap_);
  return open ? due : pulse_start_ + pulse_period_;
}

void AdapterCore::admit(Direction& direction, Ticks now) {
  Passage& passage = direction.admitted.emplace_back(direction.waiting.front());
  direction.waiting.pop_front();
  tlm::tlm_generic_payload& payload = *passage.payload;
  passage.beats = beats_of(payload, beat_bytes_);
  pulse_beats_ += passage.beats;
  // A write's latency counts from its last beat, and a read's ends with its first.
  passage.time =
      direction.latency + (payload.is_write() ? direction.data.carry(now, passage.beats) : now);
  requester_->send(payload);

  if (held_ && held_->payload->is_write() == payload.is_write()) {
    const Passage held = *std::exchange(held_, std::nullopt);
    direction.waiting.push_back(held);
    held.entrance->responder.end_request(*held.payload);
  }
}

void AdapterCore::take_response(tlm::tlm_generic_payload& payload, Ticks time) {
  std::deque<Passage>& admitted = directions_[payload.is_write() ? 1 : 0].admitted;
  const auto passage =
      std::ranges::find(admitted.rbegin(), admitted.rend(), &payload, &Passage::payload);
  passage->answered = true;
  passage->time = std::max(passage->time, time);
  notify_at(wake_, passage->time);
}

Ticks AdapterCore::answer(Direction& direction, Ticks now) {
  const bool reads = &direction == directions_.data();
  for (; !direction.admitted.empty(); direction.admitted.pop_front()) {
    Passage& passage = direction.admitted.front();
    if (reads) passage.time = std::max(passage.time, direction.data.free());
    if (const std::optional<Ticks> later = respond(passage, now)) return *later;
    if (reads) direction.ends.push_back(direction.data.carry(now, passage.beats));
  }
  return kNoTime;
}

Ticks AdapterCore::move(Ticks now) {
  while (true) {
    const Ticks next_answer = std::min(answer(directions_[0], now), answer(directions_[1], now));
    const Ticks read = admission(directions_[0], now);
    const Ticks write = admission(directions_[1], now);
    if (std::min(read, write) > now) return std::min({next_answer, read, write});
    // Where both may go, the one that came first does.
    const bool write_first =
        read > now ||
        (write <= now && directions_[1].waiting.front().time < directions_[0].waiting.front().time);
    admit(directions_[write_first ? 1 : 0], now);
  }
}

sc_core::sc_time AdapterCore::blocking_delay(const tlm::tlm_generic_payload& payload) const {
  return sc_core::sc_time::from_value(directions_[payload.is_write() ? 1 : 0].latency);
}

}  // namespace npusim::sim
