#include "sim/units/unit_clock.h"

#include <stdexcept>

#include "sim/units/unit_module.h"

namespace npusim::sim {

void UnitClock::restart(const sc_core::sc_time& period) {
  halt();
  halted_.cancel();
  due_.fill(kNever);
  now_ = 0;
  start_ = sc_core::sc_time_stamp();
  period_ = period;
  failure_ = nullptr;
}

void UnitClock::run(Cycle limit) {
  if (!running_ || limit != limit_) {
    limit_ = limit;
    expired_.cancel();
    // A limit beyond the end of the kernel's time is none.
    if (limit < (kNever - start_.value()) / period_.value() - 1) {
      expired_.notify(time_until(limit + 1));
    }
  }
  running_ = true;
  horizon_ = 0;
  give_next_edge();
}

void UnitClock::halt() {
  running_ = false;
  expired_.cancel();
  for (sc_core::sc_event& edge : edges_) edge.cancel();
  if (!stepping_) halted_.notify(time_until(now_));
}

void UnitClock::fail(std::exception_ptr failure) {
  if (!stepping_ && running_) now_ = std::max(now_, cycle_at(sc_core::sc_time_stamp()));
  if (!failure_) failure_ = std::move(failure);
  halt();
}

void UnitClock::expire() {
  // Units that a waiting memory has held up may still finish within the limit.
  if (stepping_ || first_key() >> kPlaceBits <= limit_) return expired_.notify(period_);
  now_ = std::max(now_, limit_);
  halt();
}

Cycle UnitClock::settled() const {
  return running_ && !stepping_ ? std::min(first_key() >> kPlaceBits, limit_) : now_;
}

Cycle UnitClock::cycle_at(const sc_core::sc_time& time) const {
  return (time.value() - start_.value()) / period_.value();
}

sc_core::sc_time UnitClock::time_until(Cycle cycle) const {
  const std::uint64_t then = start_.value() + period_.value() * cycle;
  return sc_core::sc_time::from_value(
      then - std::min<std::uint64_t>(then, sc_core::sc_time_stamp().value()));
}

void UnitClock::interrupt(Unit unit) {
  wake(unit, cycle_at(sc_core::sc_time_stamp()));
  if (running_ && !stepping_) give_next_edge();
}

bool UnitClock::within_horizon(Cycle time) {
  if (time <= horizon_) return true;
  horizon_ = std::min(limit_, cycle_at(horizon && !traced ? horizon() : sc_core::sc_time_stamp()));
  return time <= horizon_;
}

void UnitClock::step(UnitModule& unit) {
  try {
    unit.step(now_);
  } catch (const sc_core::sc_unwind_exception&) {
    throw;
  } catch (const sc_core::sc_report&) {
    throw;  // SystemC's reports are the platform's to handle
  } catch (const std::exception&) {
    // Any other exception that left the process would ruin the kernel.
    fail(std::current_exception());
  }
}

void UnitClock::give_next_edge() {
  const std::uint64_t key = first_key();
  if (key == kNever) {
    if (!woken_from_outside) {
      fail(std::make_exception_ptr(std::logic_error("the timed pipeline has stalled for good")));
    }
    return;
  }
  const Cycle time = key >> kPlaceBits;
  sc_core::sc_event& edge = edges_[key & ((1U << kPlaceBits) - 1)];
  if (within_horizon(time)) {
    edge.notify();
  } else if (time <= limit_) {
    edge.notify(time_until(time));
  }
}

void UnitClock::serve(UnitModule& unit) {
  if (!running_ || stepping_) return;
  const std::size_t place = place_of(unit.unit());
  stepping_ = true;
  for (std::uint64_t key = first_key();
       running_ && key != kNever && key == due_[place] && within_horizon(key >> kPlaceBits);
       key = first_key()) {
    now_ = key >> kPlaceBits;
    due_[place] = kNever;
    step(unit);
  }
  stepping_ = false;
  note_change();
  running_ ? give_next_edge() : halt();
}

}  // namespace npusim::sim
