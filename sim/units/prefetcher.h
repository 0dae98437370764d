#pragma once

#include <array>
#include <cstdint>
#include <deque>

#include "sim/units/memory_port.h"
#include "sim/units/unit_module.h"

namespace npusim::sim {

// Spans of one region that are read in order, perhaps several times over.
struct Sequence {
  AxiChannel channel = AxiChannel::Stream;
  const char* what = "";
  int region = -1;
  std::array<ByteRange, kMaxWeightStreams> spans = {};
  std::uint64_t repeats = 1;
  const Issued* owner = nullptr;
  // Which spans bursts have already brought once, because the back door could not.
  std::array<bool, kMaxWeightStreams> present = {};
  int buffer_percent = 100;  // the share of the buffer that it can use

  std::uint64_t bytes_once() const;
};

// The weights or scale records of every stream, once for each of the task's positions.
Sequence weight_sequence(const KernelTask& task);
Sequence scale_sequence(const KernelTask& task);

// Work that takes its bytes from a Prefetcher at an even pace.
struct PacedWork {
  Cycle cycles = 0;
  std::uint64_t bytes = 0;

  bool done() const { return cycles == 0 && bytes == 0; }
};

// One stretch of that work.
struct Pass {
  Cycle asked = 0;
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
// A pass starts with its first byte, and ends when its work is done or its last byte has arrived,
// whichever is later.
class Prefetcher {
 public:
  // The consumer is the unit that calls advance().
  void reset(const UnitModule& consumer, BusSwitch& bus, std::uint64_t capacity_bytes, int parts);
  // Queues a sequence behind the others.
  void add(Cycle now, const Sequence& sequence);
  // Between two pieces of work: discards all that was queued or read ahead.
  void discard();

  // Carries the work on, pass by pass, and tells `on_pass` of each when its times are known.
  // Returns true once all is done; until then the consumer is woken when it should call again.
  template <typename OnPass>
  bool advance(Cycle now, PacedWork& work, const OnPass& on_pass) {
    while (true) {
      if (phase_ == Phase::Working) {
        if (!consumer_->reached(pass_.end, now)) return false;
        phase_ = Phase::Idle;
        release(now, taken_);
      }
      if (phase_ == Phase::Idle) {
        if (work.done()) return true;
        begin_pass(now, work);
      }
      if (!find_end(now)) return false;
      phase_ = Phase::Working;
      on_pass(pass_);
    }
  }

  // Whether no read is on its way. If one is, the consumer is woken when it has arrived.
  bool quiet() const;
  UnitState state(Cycle now, Probes& probes) const;
  std::uint64_t level_bytes() const { return requested_ - std::min(requested_, released_); }

 private:
  enum class Phase { Idle, Fetching, Working };
  struct Source {
    Sequence sequence;  // its repeats count down
    std::size_t span = 0;
    std::uint64_t address = 0;  // within that span
    std::uint64_t bytes_left = 0;
    std::uint64_t capacity = 0;
  };
  struct Read {
    std::uint64_t end = 0;  // bytes since the start of the stream, as are the counts below
    Transfer transfer;
  };

  void begin_pass(Cycle now, PacedWork& work);
  bool find_end(Cycle now);
  void release(Cycle now, std::uint64_t position) {
    if (position <= released_) return;
    released_ = position;
    if (!sources_.empty()) refill(now);
  }
  // Asks for as much as there is room for.
  void refill(Cycle now);
  // Lists up to `bytes` of the source, and returns how many it took.
  std::uint64_t take_runs(Source& source, std::uint64_t bytes);
  // When the first `position` bytes have arrived, if that is known. Positions must not go back.
  Cycle arrival(std::uint64_t position, Cycle earliest);

  const UnitModule* consumer_ = nullptr;
  BusSwitch* bus_ = nullptr;
  std::uint64_t capacity_ = 0;
  std::uint64_t pass_bytes_ = 0;  // the most that one pass takes
  std::uint64_t grain_ = 0;       // it asks once this much is free, or the rest of a sequence fits
  Cycle refill_cycles_ = 0;       // for all but a pass of the buffer, on an idle port
  std::uint64_t requested_ = 0;
  std::uint64_t taken_ = 0;
  std::uint64_t released_ = 0;
  std::deque<Source> sources_;
  std::deque<Read> reads_;
  RunList runs_;

  Phase phase_ = Phase::Idle;
  PacedWork part_;  // of the present pass
  Pass pass_;
  Cycle first_byte_ = 0;
};

}  // namespace npusim::sim
