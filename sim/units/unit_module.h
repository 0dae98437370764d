#pragma once

#include <npusim/model/profile.h>

#include <systemc>

#include "sim/units/probes.h"
#include "sim/units/profiler.h"
#include "sim/units/unit_clock.h"

namespace npusim::sim {

// What every unit is built with. Work and data pass between units through their ports alone.
struct UnitSetting {
  UnitClock& clock;
  const UnitParameters& parameters;
  Profiler& profiler;
  // Whether a step may call a memory that waits, which only a thread can.
  bool may_wait = false;
};

// A unit: a state machine with one process, which takes a step on each edge that it gets.
class UnitModule : public sc_core::sc_module, public Probed {
 public:
  Unit unit() const { return unit_; }
  // For a new stream.
  virtual void reset() = 0;
  // Does all that is due, and asks to be woken for whatever it then waits for.
  virtual void step(Cycle now) = 0;
  void wake(Cycle time) const { clock_.wake(unit_, time); }
  // Whether that time has come. If not, the unit is woken then, once it is known.
  bool reached(Cycle time, Cycle now) const {
    if (time > now) wake(time);
    return time <= now;
  }

 protected:
  SC_HAS_PROCESS(UnitModule);
  UnitModule(const sc_core::sc_module_name& name, Unit unit, const UnitSetting& setting)
      : sc_module(name),
        clock_(setting.clock),
        parameters_(setting.parameters),
        profiler_(setting.profiler),
        unit_(unit) {
    if (setting.may_wait) {
      SC_THREAD(on_each_edge);
      set_stack_size(kThreadStackBytes);
    } else {
      SC_METHOD(on_edge);
    }
    sensitive << clock_.edge(unit);
  }

  UnitClock& clock_;
  const UnitParameters& parameters_;
  Profiler& profiler_;

 private:
  static constexpr std::size_t kThreadStackBytes = 1
                                                   << 20;  // memories, observers and RTL run on it

  void on_edge() { clock_.serve(*this); }
  void on_each_edge() {
    while (true) {
      on_edge();
      wait();
    }
  }

  Unit unit_;
};

}  // namespace npusim::sim
