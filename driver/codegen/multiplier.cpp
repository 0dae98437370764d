#include "driver/codegen/multiplier.h"

#include <npusim/driver/command_builder.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "driver/shapes/refusal.h"

namespace npusim::driver {
namespace {

constexpr int kMultiplierBits = 31;
constexpr int kLargestShift = 62;

}  // namespace

Scale requantization_scale(double factor) {
  if (!(factor >= 0 && factor < 0x1p30)) {
    refuse_call("the scales need a multiplier of {:g}, and the NPU's lie in 0 to 2^30", factor);
  }
  int exponent = 0;
  const double mantissa = std::frexp(factor, &exponent);
  Scale scale = {static_cast<std::uint32_t>(std::llround(std::ldexp(mantissa, kMultiplierBits))),
                 kMultiplierBits - exponent};
  if (scale.multiplier >> kMultiplierBits != 0) scale = {scale.multiplier / 2, scale.shift - 1};
  return scale.shift > kLargestShift ? Scale{0, kMultiplierBits} : scale;
}

Scale scale_of(double factor) {
  const Scale scale = requantization_scale(factor);
  if (scale.multiplier == 0 && factor != 0) {
    refuse_call("scale_of: {:g} is below 2^-32, the smallest factor that can be encoded", factor);
  }
  return scale;
}

Scale narrow_scale(double factor) {
  constexpr int kDroppedBits = 16;
  const Scale wide = requantization_scale(factor);
  if (wide.shift <= kDroppedBits) {
    refuse_call("the scales need a multiplier of {:g}, and the limit for int16 is 2^14", factor);
  }
  const std::uint32_t rounded = (wide.multiplier + (1U << (kDroppedBits - 1))) >> kDroppedBits;
  return {std::min<std::uint32_t>(rounded, INT16_MAX), wide.shift - kDroppedBits};
}

Scale mean_scale(double factor, std::int64_t count) {
  const Scale scale = requantization_scale(factor);
  const auto divisor = static_cast<std::uint64_t>(count);
  const int extra =
      std::min(static_cast<int>(std::bit_width(divisor)) - 1, kLargestShift - scale.shift);
  return {static_cast<std::uint32_t>((std::uint64_t{scale.multiplier} << extra) / divisor),
          scale.shift + extra};
}

// The multiplier is a little too large, which moves ties, and nothing else, away from zero.
Scale reciprocal_scale(std::int64_t count) {
  if (count == 1) return {};
  const auto divisor = static_cast<std::uint64_t>(count);
  const int shift = kMultiplierBits + static_cast<int>(std::bit_width(divisor - 1));
  return {static_cast<std::uint32_t>((std::uint64_t{1} << shift) / divisor + 1), shift};
}

std::int64_t apply_scale(std::int32_t value, Scale scale) {
  const std::int64_t product = std::int64_t{value} * scale.multiplier;
  std::int64_t rounding = (std::int64_t{1} << scale.shift) / 2;
  if (scale.shift > kMultiplierBits) rounding += (product < 0 ? -1 : 1) * (std::int64_t{1} << 30);
  return (product + rounding) >> scale.shift;
}

}  // namespace npusim::driver
