#pragma once

#include <npusim/sim/system.h>

#include <array>
#include <cstdint>

#include "sim/units/parameters.h"
#include "sim/units/traffic.h"

namespace npusim::sim {

// When a request's bursts pass. For a write, `first` and `done` are responses.
struct Transfer {
  Cycle last_address = 0;
  Cycle first = 0;
  Cycle done = 0;

  // When all but the last `left` of `total` bytes have passed, at an even pace.
  Cycle before_last(std::uint64_t left, std::uint64_t total) const {
    return left >= total ? first : done - (done - first) * left / total;
  }
};

// An AXI port and the memory behind it. Requests are served in the order in which they are made,
// which must be the order of their times. The host's work grows with the pulse periods that a
// request spans, not with its bursts.
class AxiPort {
 public:
  AxiPort() = default;
  AxiPort(const PortTiming& timing, const UnitParameters& parameters);

  // `limit` is AXI_LIMIT's bound on outstanding transactions.
  Transfer read(Cycle now, const Traffic& traffic, int limit) {
    return serve(reads_, now, traffic, limit);
  }
  Transfer write(Cycle now, const Traffic& traffic, int limit) {
    return serve(writes_, now, traffic, limit);
  }

  Cycle read_latency() const { return reads_.latency + pipeline_cycles_; }
  Cycle write_latency() const { return writes_.latency + pipeline_cycles_; }
  const Traffic& read_total() const { return reads_.total; }
  const Traffic& write_total() const { return writes_.total; }
  // The beats per cycle that a long read sustains.
  double peak_beats_per_cycle(int burst_beats, int limit) const;

 private:
  // Bursts go out in rounds: as many as may be outstanding, then a round trip's wait.
  struct Channel {
    Cycle latency = 0;
    int max_outstanding = 0;
    Cycle round_end = 0;
    std::uint64_t round_bursts = 0;
    Cycle last_address = 0;
    Cycle data_free = 0;
    Traffic total;
  };
  // Reads and writes share a period's cap, and one of them may be booked further ahead.
  struct Period {
    Cycle start = 0;
    std::uint64_t beats = 0;
  };

  Transfer serve(Channel& channel, Cycle now, Traffic left, int limit);
  // Moves `time` on until addresses may pass, and returns that period.
  Period& open_period(Cycle& time);
  std::uint64_t bursts_in_period(const Period& period, const Channel& channel, const Traffic& left,
                                 std::uint64_t slots, Cycle round_trip) const;

  Channel reads_;
  Channel writes_;
  Cycle pipeline_cycles_ = 0;
  Cycle pulse_on_ = 0;
  Cycle period_cycles_ = 0;  // 0 if nothing is ever held back
  std::uint64_t cap_ = 0;
  std::array<Period, 16> periods_ = {};
  std::size_t current_ = 0;  // the entry last used
};

}  // namespace npusim::sim
