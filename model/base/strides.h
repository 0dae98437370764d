// Arithmetic on strided views. Strides may be negative, and are in any one unit.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <span>

namespace npusim {

struct StridedAxis {
  std::int64_t stride = 0;
  std::int64_t count = 1;
};

// Whether each axis steps over all that the axes with smaller strides cover, around runs of `run`
// units. If so, no two runs share a unit. Reorders the axes.
inline bool strides_nest(std::span<StridedAxis> axes, std::int64_t run) {
  std::ranges::sort(axes, {}, [](const StridedAxis& axis) { return std::abs(axis.stride); });
  for (const auto& [stride, count] : axes) {
    if (count > 1 && std::abs(stride) < run) return false;
    run += std::abs(stride) * (count - 1);
  }
  return true;
}

// From the lowest unit that a view touches to one past the highest.
struct Reach {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

// Of a view that is not empty, whose first run covers `first`. Absent if it overflows.
inline std::optional<Reach> reach_of(std::span<const StridedAxis> axes, Reach first) {
  for (const auto& [stride, count] : axes) {
    std::int64_t& bound = stride < 0 ? first.begin : first.end;
    std::int64_t distance = 0;
    if (__builtin_mul_overflow(stride, count - 1, &distance) ||
        __builtin_add_overflow(bound, distance, &bound)) {
      return std::nullopt;
    }
  }
  return first;
}

}  // namespace npusim
