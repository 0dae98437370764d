#pragma once

#include <cstdint>
#include <span>

#include "sim/pipeline/bounded_queue.h"
#include "sim/pipeline/channel.h"

namespace npusim::sim {

// Bytes that are read in order, perhaps several times over.
struct Sequence {
  const Channel* channel = nullptr;
  Traffic traffic;  // of all repeats

  std::uint64_t bytes() const { return traffic.beats * channel->shape.beat_bytes; }
};

// Work that takes its bytes from a Prefetcher at an even pace.
struct PacedWork {
  Cycle cycles = 0;
  std::uint64_t bytes = 0;

  bool done() const { return cycles == 0 && bytes == 0; }
};

// One stretch of that work.
struct Pass {
  Cycle start = 0;  // when it would have begun, had it run without a break
  Cycle end = 0;
};

// Reads commands, weights or scale records ahead of their use, as far as its buffer reaches. A
// small buffer on a slow memory thus limits its unit to one bufferful per round trip.
class Prefetcher {
 public:
  void reset(std::uint64_t capacity_bytes);
  // Queues a sequence behind the others.
  void add(Cycle now, const Sequence& sequence);

  // Does the work, or as much of it as half a buffer feeds. Call release() at the pass's end.
  Pass take(Cycle now, PacedWork& work);
  void release(Cycle now) {
    if (released_ == taken_) return;
    released_ = taken_;
    refill(now);
  }

 private:
  struct Source {
    const Channel* channel = nullptr;
    Traffic left;
    std::uint64_t bursts_per_beat = 0;  // both in fixed point
    std::uint64_t burst_fraction = 0;
  };
  struct Request {
    std::uint64_t end = 0;  // bytes since the start of the stream, as are the counts below
    std::uint64_t bytes = 0;
    Transfer transfer;
  };

  void refill(Cycle now);
  // When the first `position` bytes have arrived. Positions must not go back.
  Cycle arrival(std::uint64_t position, Cycle now);

  std::uint64_t capacity_ = 0;
  std::uint64_t grain_ = 0;  // it asks for multiples of this, until a sequence ends
  Cycle refill_cycles_ = 0;  // for half the buffer, on an idle port
  std::uint64_t requested_ = 0;
  std::uint64_t taken_ = 0;
  std::uint64_t released_ = 0;
  BoundedQueue<Source, kKernelsInFlight> sources_;
  BoundedQueue<Request, 32> requests_;
};

}  // namespace npusim::sim
