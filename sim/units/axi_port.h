#pragma once

#include <npusim/sim/system.h>

#include <array>
#include <cstdint>

#include "sim/units/parameters.h"
#include "sim/units/traffic.h"

namespace npusim::sim {

// When a request's bursts pass. For a write, `first` and `done` are responses.
struct TransferTimes {
  Cycle last_address = 0;
  Cycle first = 0;
  Cycle done = 0;
};

// An AXI port and the memory behind it. Requests are served in the order in which they are made,
// which must be the order of their times. The host's work grows with the pulse periods that a
// request spans, not with its bursts.
class AxiPort {
 public:
  AxiPort() = default;
  // Several `ports` side by side each have that timing, and share the traffic evenly.
  AxiPort(const PortTiming& timing, const UnitParameters& parameters, int ports = 1);

  // `limit` is the registers' bound on the outstanding transactions of each port. Unless it is 0,
  // `buffer_beats` is the reader's own bound.
  TransferTimes read(Cycle now, const Traffic& traffic, int limit, std::uint64_t buffer_beats = 0) {
    return serve(reads_, now, traffic, limit, buffer_beats);
  }
  TransferTimes write(Cycle now, const Traffic& traffic, int limit) {
    return serve(writes_, now, traffic, limit, 0);
  }

  Cycle read_latency() const { return reads_.latency + pipeline_cycles_; }
  Cycle write_latency() const { return writes_.latency + pipeline_cycles_; }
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
  };
  // Reads and writes share a period's cap, and one of them may be booked further ahead.
  struct Period {
    Cycle start = 0;
    std::uint64_t beats = 0;
  };

  TransferTimes serve(Channel& channel, Cycle now, Traffic left, int limit,
                      std::uint64_t buffer_beats);
  Cycle data_cycles(std::uint64_t beats) const {
    return (beats + (1U << port_bits_) - 1) >> port_bits_;
  }
  // Moves `time` on until addresses may pass, and returns that period.
  Period& open_period(Cycle& time);
  std::uint64_t bursts_in_period(const Period& period, const Channel& channel, const Traffic& left,
                                 std::uint64_t slots, Cycle round_trip) const;

  Channel reads_;
  Channel writes_;
  int port_bits_ = 0;  // the number of ports is a power of two
  Cycle pipeline_cycles_ = 0;
  Cycle pulse_on_ = 0;
  Cycle period_cycles_ = 0;  // 0 if nothing is ever held back
  std::uint64_t cap_ = 0;
  std::array<Period, 16> periods_ = {};
  std::size_t current_ = 0;  // the entry last used
};

}  // namespace npusim::sim
