#pragma once

#include "sim/units/data_mover.h"
#include "sim/units/machine.h"
#include "sim/units/weight_decoder.h"

namespace npusim::sim {

// Sums each job's input and weights into one of the two accumulator buffers. Elementwise
// operations pass it by.
class MacArray {
 public:
  MacArray(Machine& machine, DataMover& data, WeightDecoder& decoder)
      : machine_(machine), data_(data), decoder_(decoder) {}

  void reset() { state_ = {}; }
  void step(Cycle now);

 private:
  KernelTask* current_task();
  // Which of the machine's input buffers the job reads.
  std::size_t input_index(const KernelTask& task) const;
  bool start_job(KernelTask& task, Cycle now);
  void run_pass(const KernelTask& task, Cycle now);
  void end_job(KernelTask& task, Cycle now);

  struct State {
    std::uint64_t task = 0;
    std::optional<Job> job;  // empty between operations
    bool working = false;
    PacedWork work;
    Cycle decoder_cycles = 0;
    Cycle waiting = 0;  // the part of the work that is left in which only the decoder works
    Cycle pass_end = 0;
  };

  Machine& machine_;
  DataMover& data_;
  WeightDecoder& decoder_;
  State state_;
};

}  // namespace npusim::sim
