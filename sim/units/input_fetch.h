#pragma once

#include "sim/units/data_mover.h"
#include "sim/units/machine.h"

namespace npusim::sim {

// Reads each job's input into one of the two input buffers, as soon as one is free and BLOCKDEP
// allows.
class InputFetch {
 public:
  InputFetch(Machine& machine, DataMover& data) : machine_(machine), data_(data) {}

  void reset() { state_ = {}; }
  void step(Cycle now);

 private:
  void gather_arrived(Cycle now);
  bool held_by_previous(const KernelTask& task) const;
  void request(KernelTask& task, Cycle now);
  void move_on(const KernelTask& task);

  struct State {
    std::uint64_t task = 0;
    std::optional<Job> job;         // empty between operations
    std::uint64_t slices_done = 0;  // of this operation: BLOCKDEP's count of jobs
    Cycle filled = 0;               // when the last buffer asked for is full
  };

  Machine& machine_;
  DataMover& data_;
  State state_;
};

}  // namespace npusim::sim
