#pragma once

#include <cstdint>
#include <span>

#include "sim/units/bounded_queue.h"
#include "sim/units/channel.h"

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
//
// It holds no data, only three byte counts since the start of the stream, each at most the next:
//
//   released   bytes whose place in the buffer is free again
//   taken      bytes that the unit's work has been scheduled on
//   requested  bytes that were asked of memory; never more than a buffer ahead of `released`
//
// A port answers a request with the times of its first and last byte, and the bytes in between are
// taken to arrive at an even pace. So a pass ends when its work is done or its last byte has
// arrived, whichever is later.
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
    // In fixed point: the sequence's mean, and what rounding down has left over so far.
    std::uint64_t bursts_per_beat = 0;
    std::uint64_t burst_fraction = 0;

    // Removes that many beats from what is left, with their share of its bursts.
    Traffic split_off(std::uint64_t beats);
  };
  struct Request {
    std::uint64_t end = 0;  // bytes since the start of the stream, as are the counts below
    std::uint64_t bytes = 0;
    Transfer transfer;
  };

  // Asks for as much as there is room for.
  void refill(Cycle now);
  void remember(std::uint64_t bytes, const Transfer& transfer);
  // When the first `position` bytes have arrived. Positions must not go back.
  Cycle arrival(std::uint64_t position, Cycle now);

  std::uint64_t capacity_ = 0;
  std::uint64_t grain_ = 0;  // it asks for multiples of this, until a sequence ends
  Cycle refill_cycles_ = 0;  // for half the buffer, on an idle port
  std::uint64_t requested_ = 0;
  std::uint64_t taken_ = 0;
  std::uint64_t released_ = 0;
  BoundedQueue<Source, kKernelQueueDepth> sources_;
  BoundedQueue<Request, 32> requests_;
};

}  // namespace npusim::sim
