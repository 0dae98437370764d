#pragma once

#include <algorithm>
#include <cstdint>

namespace npusim {

template <typename T, typename U>
constexpr auto ceil_div(T value, U divisor) {
  return (value + divisor - 1) / divisor;
}

template <typename T, typename U>
constexpr auto round_up(T value, U multiple) {
  return ceil_div(value, multiple) * multiple;
}

// At most 2^62, which leaves room to add to it.
inline std::uint64_t saturating_product(std::uint64_t a, std::uint64_t b) {
  constexpr std::uint64_t kMost = std::uint64_t{1} << 62;
  std::uint64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? kMost : std::min(product, kMost);
}

}  // namespace npusim
