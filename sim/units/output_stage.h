#pragma once

#include "sim/units/data_mover.h"
#include "sim/units/machine.h"
#include "sim/units/prefetcher.h"

namespace npusim::sim {

// Applies bias, scale and activation (a table too) to accumulated blocks, computes elementwise
// operations, and writes the results. It retires an operation when its last block is in memory.
class OutputStage {
 public:
  OutputStage(Machine& machine, DataMover& data) : machine_(machine), data_(data) {}

  void reset();
  // Starts to read the scale records of an operation that has just been issued.
  void begin(KernelTask& task, Cycle now);
  void step(Cycle now);

 private:
  struct PendingWrite {
    Block* block = nullptr;
    Cycle done = 0;
  };

  void land_writes(Cycle now);
  bool start_block(KernelTask& task, Cycle now);
  std::uint64_t scale_bytes_for(const KernelTask& task, const Box& box);
  void run_pass(const KernelTask& task, Cycle now);
  void end_block(KernelTask& task, Cycle now);

  struct State {
    std::uint64_t task = 0;
    std::uint64_t blocks_done = 0;       // of this operation
    std::uint64_t scale_bytes_done = 0;  // of this position
    Block* block = nullptr;              // null when idle
    PacedWork work;
    Cycle pass_end = 0;
    Cycle buffered = 0;  // when what is left of the block fits the output buffer
    Cycle written = 0;
    Cycle write_latency = 0;
  };

  Machine& machine_;
  DataMover& data_;
  Prefetcher scales_;
  BoundedQueue<PendingWrite, 4> writes_;
  State state_;
};

}  // namespace npusim::sim
