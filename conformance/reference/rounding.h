// TFLite's integer rescaling, and the clamps that it fuses into operators.
#pragma once

#include <cstdint>

#include "conformance/reference/tensor.h"

namespace npusim::reference {

// The factor value / 2^31 * 2^exponent. The value is 0, or has a magnitude in [2^30, 2^31).
struct Multiplier {
  std::int32_t value = 0;
  int exponent = 0;

  // Factors below 2^-32 become 0. Refuses those that are not finite, or are 2^31 or more.
  static Multiplier of(double factor);
  // The value rounded to 16 bits.
  std::int32_t reduced() const { return value >= 0x7FFF0000 ? 0x7FFF : (value + 0x8000) >> 16; }
  bool operator==(const Multiplier&) const = default;
};

// a * b / 2^31, ties up, saturating.
std::int32_t high_product(std::int32_t a, std::int32_t b);
// value / 2^bits, ties away from zero, for any bits >= 0.
std::int32_t shift_right_rounded(std::int32_t value, int bits);
// numerator / denominator, ties away from zero, for a positive denominator.
std::int64_t divide_rounded(std::int64_t numerator, std::int64_t denominator);
// The nearest integer in [low, high], ties away from zero. NaN gives `low`.
std::int64_t round_into(double value, std::int64_t low, std::int64_t high);

// Rounds twice: the high product, then the shift. Like TFLite's, `value` wraps to 32 bits.
std::int32_t rescale(std::int64_t value, Multiplier multiplier);
// For the 48-bit sums of int16 operators: the multiplier is cut to 16 bits, and the product is
// rounded once, ties up.
std::int32_t rescale_wide(std::int64_t value, Multiplier multiplier);

enum class FusedActivation { None, Relu, ReluN1To1, Relu6 };

// The values that an activation lets through.
template <typename T>
struct Limits {
  T low;
  T high;

  T clamp(T value) const { return value < low ? low : value > high ? high : value; }
};

Limits<float> real_limits(FusedActivation activation);
// In codes. Integers without a scale stand for themselves.
Limits<std::int64_t> code_limits(FusedActivation activation, const OutputSpec& output);

}  // namespace npusim::reference
