#pragma once

#include <npusim/model/profile.h>

#include <algorithm>
#include <cstdint>

namespace npusim {

// What OperationProfile::main_stall must be, given the profile's cycles and stalls.
inline StallCause main_stall_of(const OperationProfile& profile) {
  constexpr std::uint64_t kNegligibleShare = 50;  // one part in this many
  const auto* largest = std::ranges::max_element(profile.stall_cycles);
  if (*largest <= profile.cycles / kNegligibleShare) return StallCause::None;
  return static_cast<StallCause>(largest - profile.stall_cycles.data());
}

}  // namespace npusim
