// Gives each buffer an address. Buffers that are never live together share bytes.
#pragma once

#include <array>
#include <span>

#include "driver/graph/plan.h"

namespace npusim::driver::graph {

struct Arena {
  std::vector<Placement> places;  // by buffer
  std::vector<bool> bricks;
  std::array<std::uint64_t, kRegionCount> region_bytes = {};
};

// Throws Error if the buffers exceed the device's memory.
Arena allocate_arena(const Plan& plan, std::span<const SiteChoice> choices);

}  // namespace npusim::driver::graph
