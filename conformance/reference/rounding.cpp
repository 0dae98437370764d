#include "conformance/reference/rounding.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace npusim::reference {

Multiplier Multiplier::of(double factor) {
  require(std::abs(factor) <= INT32_MAX, "the ratio of two scales is too large");
  int exponent = 0;
  std::int64_t value = std::llround(std::frexp(factor, &exponent) * 0x1p31);
  if (value == std::int64_t{1} << 31) {
    value /= 2;
    ++exponent;
  }
  if (exponent < -31) return {};
  return {static_cast<std::int32_t>(value), exponent};
}

std::int32_t high_product(std::int32_t a, std::int32_t b) {
  const std::int64_t rounded = (std::int64_t{a} * b + (1 << 30)) >> 31;
  return static_cast<std::int32_t>(std::min<std::int64_t>(rounded, INT32_MAX));
}

std::int32_t shift_right_rounded(std::int32_t value, int bits) {
  if (bits <= 0) return value;
  bits = std::min(bits, 40);
  const std::int64_t half = std::int64_t{1} << (bits - 1);
  return static_cast<std::int32_t>((value + half - (value < 0)) >> bits);
}

std::int64_t divide_rounded(std::int64_t numerator, std::int64_t denominator) {
  return (numerator + (numerator < 0 ? -denominator : denominator) / 2) / denominator;
}

std::int64_t round_into(double value, std::int64_t low, std::int64_t high) {
  if (value >= static_cast<double>(high)) return high;
  return value > static_cast<double>(low) ? std::llround(value) : low;
}

std::int32_t rescale(std::int64_t value, Multiplier multiplier) {
  const auto raised = static_cast<std::int32_t>(value << std::clamp(multiplier.exponent, 0, 32));
  return shift_right_rounded(high_product(raised, multiplier.value), -multiplier.exponent);
}

std::int32_t rescale_wide(std::int64_t value, Multiplier multiplier) {
  require(multiplier.exponent < 15, "the ratio of two scales is too large");
  constexpr std::int64_t kBound = std::int64_t{1} << 47;
  const std::int64_t reduced = multiplier.reduced();
  const int bits = 15 - multiplier.exponent;
  const std::int64_t product = std::clamp(value, -kBound, kBound) * reduced;
  return static_cast<std::int32_t>((product + (std::int64_t{1} << (bits - 1))) >> bits);
}

Limits<float> real_limits(FusedActivation activation) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  switch (activation) {
    case FusedActivation::Relu:
      return {0, kInfinity};
    case FusedActivation::ReluN1To1:
      return {-1, 1};
    case FusedActivation::Relu6:
      return {0, 6};
    default:
      return {-kInfinity, kInfinity};
  }
}

Limits<std::int64_t> code_limits(FusedActivation activation, const OutputSpec& output) {
  const std::int64_t low = lowest_of(output.type);
  const std::int64_t high = highest_of(output.type);
  if (activation == FusedActivation::None) return {low, high};
  const bool plain = output.quantization.empty() || bytes_of(output.type) > 2;
  const float scale = plain ? 1 : output.quantization.scale();
  const std::int32_t zero_point = plain ? 0 : output.quantization.zero_point();
  const auto code = [&](float real) {
    return zero_point + round_into(real / scale, low - zero_point, high - zero_point);
  };
  const Limits<float> limits = real_limits(activation);
  return {code(limits.low), code(limits.high)};
}

}  // namespace npusim::reference
