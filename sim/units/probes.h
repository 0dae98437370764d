// What the modules show in a waveform.
#pragma once

#include <cstdint>

#include "sim/units/parameters.h"

namespace npusim::sim {

// The values of a unit's `state` signal.
enum class UnitState : std::uint8_t {
  Idle,
  Busy,
  WaitsForMemory,
  WaitsForInput,
  WaitsForRoom,
  Held
};

// Takes a module's signals, which must be the same ones in the same order each time.
class Probes {
 public:
  virtual ~Probes() = default;

  virtual void add(const char* name, int bits, std::uint64_t value) = 0;
  // A signal changes in that cycle even if no unit takes a step.
  virtual void changes_at(Cycle time) = 0;

  // `command` is an offset into the stream.
  void add_state(UnitState state, std::uint32_t command) {
    add("state", 3, static_cast<std::uint64_t>(state));
    add("busy", 1, state == UnitState::Busy ? 1 : 0);
    add("command", 32, state == UnitState::Idle ? 0 : command);
  }
};

class Probed {
 public:
  virtual ~Probed() = default;
  virtual void probe(Cycle now, Probes& probes) const = 0;
};

}  // namespace npusim::sim
