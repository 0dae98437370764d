// The bursts and beats that an access takes on an AXI port, in closed form.
#pragma once

#include <npusim/model/operation.h>

#include <cstdint>

#include "model/core/geometry.h"

namespace npusim::sim {

struct Traffic {
  std::uint64_t bursts = 0;
  std::uint64_t beats = 0;

  Traffic operator+(const Traffic& other) const {
    return {bursts + other.bursts, beats + other.beats};
  }
  Traffic operator*(std::uint64_t count) const { return {bursts * count, beats * count}; }
  bool operator==(const Traffic&) const = default;
};

// Both sizes are powers of two. No burst crosses a multiple of `burst_bytes`.
struct BusShape {
  int beat_bytes = 8;
  int burst_bytes = 64;
};

Traffic run_traffic(const BusShape& bus, std::uint64_t address, std::uint64_t bytes);

// Where strides are not multiples of the beat or the burst, these count the mean over the
// alignments that occur.
Traffic read_traffic(const BusShape& bus, const FeatureMap& map, const Box& box);
Traffic write_traffic(const BusShape& bus, const FeatureMap& map, const Box& box,
                      int group_channels);
// Bytes [first, first + count) of a transfer.
Traffic dma_traffic(const BusShape& bus, const DmaOperation& dma, const DmaSide& side,
                    std::uint64_t first, std::uint64_t count);

}  // namespace npusim::sim
