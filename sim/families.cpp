// The registry of the families' timing.
#include <npusim/model/error.h>

#include <array>

#include "sim/u55/timing.h"
#include "sim/u85/timing.h"

namespace npusim::sim {

std::span<const FamilyTiming* const> family_timings() {
  static const std::array<const FamilyTiming*, 2> all = {&u55::timing(), &u85::timing()};
  return all;
}

const FamilyTiming& timing_of(const NpuConfig& config) {
  switch (config.product) {
    case Product::U55:
    case Product::U65:
      return u55::timing();
    case Product::U85:
      return u85::timing();
  }
  throw Error("the NpuConfig names no product; use NpuConfig::from_name");
}

}  // namespace npusim::sim
