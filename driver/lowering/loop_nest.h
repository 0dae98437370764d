// Views of one shape as loops over byte addresses, and those loops as feature maps.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "driver/lowering/lower.h"

namespace npusim::driver::lowering {

// Bytes for the output, the IFM and the IFM2, in that order.
using PerOperand = std::array<std::int64_t, 3>;
enum OperandIndex { kOfm, kIfm, kIfm2 };

struct Loop {
  std::int64_t count = 1;
  PerOperand strides = {};
};

struct LoopNest {
  std::vector<Loop> loops;  // outermost first
  PerOperand offsets = {};  // from the start of each region

  // Drops loops of one step, makes the IFM's strides positive, orders the loops by the output's
  // strides, and merges those that continue each other.
  void simplify();
  // Removes the first loop that fits.
  std::optional<Loop> take(const std::function<bool(const Loop&)>& fits);
};

// The operands have one shape. It takes several nests if one of them is blocked.
std::vector<LoopNest> nests_of(const std::vector<Operand>& operands);

// What one operation covers: two loops as height and width.
struct Plane {
  Loop rows;
  Loop columns;
  PerOperand offsets = {};

  // Sets all of the map but its zero point.
  void place(FeatureMap& map, OperandIndex index, const Operand& operand, std::int64_t depth) const;
};

// Runs every loop on the host.
void for_each_point(const LoopNest& nest, const std::function<void(const PerOperand&)>& visit);
// Makes planes of the two longest loops, and runs the others on the host.
void for_each_plane(LoopNest nest, const std::function<void(const Plane&)>& visit);

}  // namespace npusim::driver::lowering
