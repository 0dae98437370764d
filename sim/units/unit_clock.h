#pragma once

#include <npusim/model/profile.h>

#include <algorithm>
#include <array>
#include <exception>
#include <functional>
#include <systemc>
#include <utility>

#include "sim/units/parameters.h"

namespace npusim::sim {

class UnitModule;

// The units' gated clock. A unit's process gets an edge only in the cycles for which it was woken,
// so idle cycles cost nothing.
//
// SystemC leaves the order of simultaneous processes open, but the order of requests to a port
// changes cycle counts. So the units that are due in one cycle get their edges one after the other,
// in a fixed order. As with any temporally decoupled model, edges up to a horizon may come ahead of
// the kernel's time.
class UnitClock final : public sc_core::sc_prim_channel {
 public:
  explicit UnitClock(const char* name) : sc_prim_channel(name) { due_.fill(kNever); }

  // The latest time that the units may reach now. It is the kernel's time unless it is set.
  std::function<sc_core::sc_time()> horizon;
  // Whether anything but a unit can wake one. If not, it is an error when none is due.
  bool woken_from_outside = false;
  // While this is set, changed() is notified, and the units keep in step with the kernel.
  bool traced = false;

  // Makes the present time cycle 0, with no unit due. The clock is halted.
  void restart(const sc_core::sc_time& period);
  // Gives edges from now on, through cycle `limit`.
  void run(Cycle limit);
  // Gives none after the present step. halted() follows when the kernel's time reaches now().
  void halt();
  // The same, for an exception that take_failure() hands on.
  void fail(std::exception_ptr failure);
  std::exception_ptr take_failure() { return std::exchange(failure_, nullptr); }
  // Halts it at its limit, once expired() has been notified.
  void expire();

  bool running() const { return running_; }
  // A unit is inside a step. Others see that only while a memory waits.
  bool stepping() const { return stepping_; }
  // The cycle of the present or last step.
  Cycle now() const { return now_; }
  // The cycle up to which the units' work is settled.
  Cycle settled() const;
  const sc_core::sc_time& period() const { return period_; }
  Cycle cycle_at(const sc_core::sc_time& time) const;
  // Zero for a cycle that has begun.
  sc_core::sc_time time_until(Cycle cycle) const;

  // For units and their channels. The step comes at `time` if not sooner, and may find nothing to
  // do. kNever asks for none.
  void wake(Unit unit, Cycle time) {
    if (time == kNever) return;
    const std::size_t place = place_of(unit);
    due_[place] = std::min(due_[place], std::max(time, now_) << kPlaceBits | place);
  }
  // For other processes: wakes the unit at the kernel's time.
  void interrupt(Unit unit);
  // A unit's process calls this on each of its edges.
  void serve(UnitModule& unit);
  void note_change() {
    if (traced) changed_.notify(sc_core::SC_ZERO_TIME);
  }

  const sc_core::sc_event& edge(Unit unit) const { return edges_[place_of(unit)]; }
  const sc_core::sc_event& halted() const { return halted_; }
  const sc_core::sc_event& expired() const { return expired_; }
  const sc_core::sc_event& changed() const { return changed_; }

 private:
  // A key holds the time above the unit's place, so that the earliest is found without a branch.
  static constexpr int kPlaceBits = 3;

  // The output stage goes before the decoder, so that a few scale records do not queue behind a
  // bufferful of weights.
  static std::size_t place_of(Unit unit) {
    constexpr std::array<std::uint8_t, kUnitCount> kPlaces = {0, 1, 2, 4, 5, 3};
    return kPlaces[static_cast<std::size_t>(unit)];
  }
  std::uint64_t first_key() const {
    return std::min(std::min(std::min(due_[0], due_[1]), std::min(due_[2], due_[3])),
                    std::min(due_[4], due_[5]));
  }
  bool within_horizon(Cycle time);
  void step(UnitModule& unit);
  void give_next_edge();

  std::array<std::uint64_t, kUnitCount> due_;
  Cycle now_ = 0;
  Cycle horizon_ = 0;  // as last computed
  Cycle limit_ = 0;
  bool running_ = false;
  bool stepping_ = false;
  sc_core::sc_time start_;
  sc_core::sc_time period_ = sc_core::sc_time::from_value(1);
  std::exception_ptr failure_;
  std::array<sc_core::sc_event, kUnitCount> edges_;
  sc_core::sc_event halted_;
  sc_core::sc_event expired_;
  sc_core::sc_event changed_;
};

}  // namespace npusim::sim
