#pragma once

#include <npusim/sim/system.h>

#include <array>
#include <deque>

#include "sim/tlm/bridge.h"

namespace npusim::sim {

// The inside of a TimingAdapter. Reads and writes each keep their order, and do not wait for each
// other, as on AXI's separate channels.
class AdapterCore final : public Bridge {
 public:
  AdapterCore(const sc_core::sc_module_name& name, TargetPort& target) : Bridge(name, target) {}

  // It stands for that many ports side by side. A pulse begins now.
  void configure(const PortTiming& timing, const sc_core::sc_time& period, int beat_bytes,
                 int ports);
  // Drops every transaction. The initiator must do the same, and the target must hold none.
  void forget();

 private:
  struct Direction {
    std::deque<Passage> waiting;
    std::deque<Passage> admitted;
    std::deque<Ticks> ends;  // of transactions that have been answered, but still hold a slot
    DataBus data;
    Ticks latency = 0;
    std::size_t slots = 0;  // 0 is unlimited
  };

  bool accept(const Passage& passage) override;
  void take_response(tlm::tlm_generic_payload& payload, Ticks time) override;
  Ticks move(Ticks now) override;
  sc_core::sc_time blocking_delay(const tlm::tlm_generic_payload& payload) const override;

  // When the first waiting transaction may go on, as far as can be told now.
  Ticks admission(Direction& direction, Ticks now);
  void admit(Direction& direction, Ticks now);
  Ticks answer(Direction& direction, Ticks now);

  std::array<Direction, 2> directions_;  // reads, writes
  std::optional<Passage> held_;          // a request that found its queue full
  std::uint64_t beat_bytes_ = 8;
  Ticks pulse_on_ = 0;
  Ticks pulse_period_ = 0;  // 0 if nothing is ever held back
  Ticks pulse_start_ = 0;
  std::uint64_t cap_ = 0;
  std::uint64_t pulse_beats_ = 0;
};

}  // namespace npusim::sim
