#pragma once

#include "sim/units/machine.h"
#include "sim/units/prefetcher.h"

namespace npusim::sim {

// Reads an operation's encoded weights once for each position, and expands them at the pace of the
// MAC array, which calls it.
class WeightDecoder {
 public:
  explicit WeightDecoder(Machine& machine) : machine_(machine) {}

  void reset();
  // Starts to read ahead for an operation that has just been issued.
  void begin(KernelTask& task, Cycle now);
  // The encoded bytes behind a job's weights. Jobs must come in order.
  std::uint64_t bytes_for(const KernelTask& task, const MacCost& cost);

  Pass take(Cycle now, PacedWork& work) { return stream_.take(now, work); }
  void release(Cycle now) { stream_.release(now); }

 private:
  // The weights of one position. Compression is taken to be even throughout.
  struct Position {
    std::uint64_t steps_left = 0;
    std::uint64_t bytes_left = 0;
  };

  Machine& machine_;
  Prefetcher stream_;
  Position position_;
};

// Books the reads of every stream's weights or scale records, once for each of the task's
// positions.
Sequence sequence_of(Machine& machine, const KernelTask& task, RegionSpan WeightStream::*part);

}  // namespace npusim::sim
