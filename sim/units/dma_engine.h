#pragma once

#include "sim/units/data_mover.h"
#include "sim/units/machine.h"

namespace npusim::sim {

// Copies memory to memory or to SHRAM beside the kernel operations. It asks for one piece after
// the other, so that other readers get their turn on the port in between.
class DmaEngine {
 public:
  DmaEngine(Machine& machine, DataMover& data) : machine_(machine), data_(data) {}

  void reset();
  void step(Cycle now);

 private:
  struct Piece {
    DmaTask* task = nullptr;
    std::uint64_t first = 0;
    std::uint64_t bytes = 0;
    Cycle read = 0;     // when its last byte has been read
    Cycle written = 0;  // 0 until its write has been booked
    Cycle first_data = 0;
  };

  void request_reads(Cycle now);
  void request_writes(Cycle now);
  void land_writes(Cycle now);

  struct State {
    std::size_t tasks_requested = 0;  // of those in flight
    std::uint64_t position = 0;       // in the next of them
    Cycle next_read = 0;
    Cycle last_end = 0;  // of a piece
  };

  Machine& machine_;
  DataMover& data_;
  BoundedQueue<Piece, 4> pieces_;
  State state_;
};

}  // namespace npusim::sim
