// The registry of the families' timing.
#include <npusim/model/error.h>

#include <array>

#include "sim/u55/timing.h"

namespace npusim::sim {

std::span<const FamilyTiming* const> family_timings() {
  static const std::array<const FamilyTiming*, 1> all = {&u55::timing()};
  return all;
}

const FamilyTiming& timing_of(const NpuConfig& config) {
  switch (config.product) {
    case Product::U55:
    case Product::U65:
      return u55::timing();
    case Product::U85:
      throw Error(config.name() + " has no timing yet; use the fast mode");
  }
  throw Error("the NpuConfig names no product; use NpuConfig::from_name");
}

}  // namespace npusim::sim
