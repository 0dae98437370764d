#pragma once

#include <algorithm>
#include <list>
#include <optional>
#include <vector>

#include "sim/tlm/bridge.h"

namespace npusim::sim {

// The inside of an Arbiter. A request stays open until it is granted, which pushes back on its
// initiator.
class ArbiterCore final : public Bridge {
 public:
  ArbiterCore(const sc_core::sc_module_name& name, TargetPort& target,
              const sc_core::sc_time& period, int beat_bytes)
      : Bridge(name, target), period_(period), beat_bytes_(beat_bytes), bus_(period.value(), 1) {}

 private:
  bool accept(const Passage& passage) override {
    open_.push_back(passage);
    notify_at(wake_, passage.time);
    return false;
  }

  void take_response(tlm::tlm_generic_payload& payload, Ticks time) override {
    Passage& passage = *std::ranges::find(granted_, &payload, &Passage::payload);
    passage.answered = true;
    passage.time = time;
    notify_at(wake_, time);
  }

  Ticks move(Ticks now) override {
    Ticks next = grant(now);
    for (auto passage = granted_.begin(); passage != granted_.end();) {
      const std::optional<Ticks> later = respond(*passage, now);
      next = std::min(next, later.value_or(kNoTime));
      passage = later ? std::next(passage) : granted_.erase(passage);
    }
    return next;
  }

  // Each initiator has at most one request open, so taking the oldest gives each its turn.
  Ticks grant(Ticks now) {
    while (!open_.empty()) {
      const auto oldest = std::ranges::min_element(open_, {}, &Passage::time);
      const Ticks due = std::max({oldest->time, bus_.free(), requester_->free()});
      if (due > now) return due;
      const Passage passage = granted_.emplace_back(*oldest);
      open_.erase(oldest);
      bus_.carry(now, beats_of(*passage.payload, beat_bytes_));
      passage.entrance->responder.end_request(*passage.payload);
      requester_->send(*passage.payload);
    }
    return kNoTime;
  }

  sc_core::sc_time blocking_delay(const tlm::tlm_generic_payload& payload) const override {
    return period_ * static_cast<double>(beats_of(payload, beat_bytes_));
  }

  sc_core::sc_time period_;
  std::uint64_t beat_bytes_;
  DataBus bus_;
  std::vector<Passage> open_;
  std::list<Passage> granted_;
};

}  // namespace npusim::sim
