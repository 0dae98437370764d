// The addresses that an access touches, and the bursts and beats that they take on an AXI port.
#pragma once

#include <npusim/model/operation.h>

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "model/core/geometry.h"

namespace npusim::sim {

struct Traffic {
  std::uint64_t bursts = 0;
  std::uint64_t beats = 0;

  Traffic operator+(const Traffic& other) const {
    return {bursts + other.bursts, beats + other.beats};
  }
  bool operator==(const Traffic&) const = default;
};

// Both sizes are powers of two. No burst crosses a multiple of `burst_bytes`.
struct BusShape {
  int beat_bytes = 8;
  int burst_bytes = 64;
};

// Runs of bytes of equal length, on a lattice of addresses. Both buses work from these: one counts
// them, and the other sends them.
struct Runs {
  struct Axis {
    std::uint32_t count = 1;
    std::int64_t stride = 0;
  };
  // Of each `period` bytes of a run, a write changes only those from `begin` to `end`.
  struct Lanes {
    std::uint8_t period = 0;  // 0 if it changes all
    std::uint8_t begin = 0;
    std::uint8_t end = 0;
  };

  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  std::array<Axis, 3> axes = {};  // the innermost first
  Lanes lanes;
  ByteRange home;  // for Operands::collect()

  std::uint64_t count() const {
    return std::uint64_t{axes[0].count} * axes[1].count * axes[2].count;
  }
  std::uint64_t address_of(std::uint64_t index) const;
};
using RunList = std::vector<Runs>;

// Beats are exact. Where strides are not multiples of the burst size, bursts are the mean over the
// alignments that occur.
Traffic traffic_of(const BusShape& bus, std::span<const Runs> list);
std::uint64_t bytes_of(std::span<const Runs> list);

// Each of these replaces the list. Bricks move whole, however few of their channels are in use.
void list_read(const FeatureMap& map, const Box& box, RunList& list);
// NHWC pixels that are deeper than a brick are written `group_channels` at a time.
void list_write(const FeatureMap& map, const Box& box, int group_channels, RunList& list);
// Bytes [first, first + count) of a transfer.
void list_dma(const DmaOperation& dma, const DmaSide& side, std::uint64_t first,
              std::uint64_t count, RunList& list);

}  // namespace npusim::sim
