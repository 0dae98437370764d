#include "model/datapath/brick_scale.h"

#include <algorithm>
#include <bit>

namespace npusim {
namespace {

// Leaves room to add a zero point.
constexpr std::int64_t kMostResult = INT32_MAX - 0x10000;

struct Lane {
  std::uint32_t multiplier = 0;
  Int128 addend = 0;
  int left = 0;
  int right = 0;
  std::int64_t threshold = INT32_MIN;

  void store(BrickScale& brick, int lane) const {
    brick.multiplier[lane] = multiplier;
    // The multiply is unsigned, so values are raised by 2^31 first.
    brick.addend[lane % 2][lane / 2] =
        static_cast<std::uint64_t>(addend - (Int128{multiplier} << 31));
    brick.left[lane] = left;
    brick.right[lane] = right;
    brick.threshold[lane] = std::clamp<std::int64_t>(threshold, INT32_MIN, INT32_MAX);
  }
};

}  // namespace

bool fold_scale(const LaneScaling& scaling, ValueRange values, BrickScale& brick, int lane) {
  const Rounding mode = scaling.rounding;
  if (!values.fits_int32() || mode == Rounding::Truncate || mode == Rounding::AwayFromZero) {
    return false;
  }
  const auto [multiplier, shift] = scaling.scale;
  const auto clamped = [&](std::int64_t value) {
    return scaling.clamp(
        rescale(value + scaling.bias, scaling.scale, scaling.rounding, scaling.first_rounding_bit));
  };
  // Trained networks have dead channels, whose huge bias or shift would not fit below. Rescaling
  // is monotonic, so equal ends mean a constant.
  if (const std::int64_t constant = clamped(values.low);
      constant == clamped(values.high) && ValueRange{constant, constant}.fits_int32()) {
    Lane{.addend = Int128{constant - scaling.clamp.zero_point} << 32}.store(brick, lane);
    return true;
  }

  // The product is scaled up until the bit at which rounding begins is bit 32.
  const bool twice = (mode == Rounding::Double || mode == Rounding::DoubleUp) &&
                     shift > scaling.first_rounding_bit;
  const int first_bit = twice ? scaling.first_rounding_bit : std::min(shift, 32);
  const int up = 32 - first_bit;
  const int multiplier_up = std::min(up, std::countl_zero(multiplier));
  const Int128 half = mode == Rounding::Floor ? 0 : (Int128{1} << shift) / 2;
  const Int128 rounding = half + (twice ? Int128{1} << (first_bit - 1) : 0);
  // A ReLU hides how negative values round.
  const bool sign_matters =
      twice && mode == Rounding::Double && scaling.clamp.min < scaling.clamp.zero_point;
  const Lane folded{.multiplier = multiplier << multiplier_up,
                    .addend = (Int128{scaling.bias} * multiplier + rounding) << up,
                    .left = up - multiplier_up,
                    .right = shift - first_bit,
                    .threshold = sign_matters ? -scaling.bias : INT32_MIN};
  if (folded.left > 30 || folded.right > 31) return false;
  for (const std::int64_t value : {values.low << folded.left, values.high << folded.left}) {
    const Int128 high_half = (Int128{value} * folded.multiplier + folded.addend) >> 32;
    if (!ValueRange{value, value}.fits_int32()) return false;
    if (high_half < -kMostResult || high_half > kMostResult) return false;
  }
  folded.store(brick, lane);
  return true;
}

bool fold_scale(const LaneScaling& scaling, ValueRange values, BrickScale& brick) {
  if (!fold_scale(scaling, values, brick, 0)) return false;
  brick.multiplier.fill(brick.multiplier[0]);
  brick.addend[0].fill(brick.addend[0][0]);
  brick.addend[1] = brick.addend[0];
  brick.left.fill(brick.left[0]);
  brick.right.fill(brick.right[0]);
  brick.threshold.fill(brick.threshold[0]);
  return true;
}

}  // namespace npusim
