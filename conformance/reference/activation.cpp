#include "conformance/reference/activation.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "conformance/reference/fixed_point.h"
#include "conformance/reference/lookup.h"

namespace npusim::reference {
namespace {

bool holds_reals(const Tensor& tensor) { return tensor.type() == Type::Float32; }

// TFLite divides these scales in float.
Multiplier scale_ratio(const Tensor& input, const OutputSpec& output, float factor = 1) {
  return Multiplier::of(input.scale() * factor / output.quantization.scale());
}

// Brings int16 codes to the table's unit of 1/12288 with a 15-bit multiplier. A scale of 2^-12 up
// to 2^`coarsest_exact` is taken as that power of two when it is very near one.
Tensor apply_int16_table(const Tensor& input, std::int32_t (*table)(std::int64_t),
                         int coarsest_exact, const OutputSpec& output) {
  const float power = std::log(input.scale()) * (1 / std::log(2.0F));
  const float whole = std::round(power);
  const bool exact = std::abs(power - whole) < 1e-3F && whole >= -12 &&
                     whole <= static_cast<float>(coarsest_exact);
  double factor = 12288 * double{exact ? std::exp2(whole) : input.scale()};
  int bits = 0;
  for (; factor <= 32767 / 2.0 && bits <= 30; ++bits) factor *= 2;
  const std::int64_t multiplier = round_into(std::trunc(factor), 0, INT32_MAX);
  const std::int64_t half = (std::int64_t{1} << bits) / 2;
  return map_codes(
      input, [&](std::int64_t code) { return table((code * multiplier + half) >> bits); }, output);
}

std::int32_t saturate_int16(std::int64_t value) {
  return static_cast<std::int32_t>(std::clamp<std::int64_t>(value, INT16_MIN, INT16_MAX));
}

std::int32_t high_product_int16(std::int32_t a, std::int32_t b) {
  return saturate_int16((std::int64_t{a} * b + (1 << 14)) >> 15);
}

// x * relu6(x + 3) / 6, in 16-bit fixed point on the code times 128.
Tensor hard_swish_codes(const Tensor& input, const OutputSpec& output) {
  if (!is_8_bit(input.type())) refuse_type(input.type());
  const float fine_scale = input.scale() / 128;
  const Multiplier to_output = Multiplier::of(fine_scale / output.quantization.scale());
  const Multiplier to_gate = Multiplier::of(fine_scale / (3.0F / 32768));
  require(to_output.exponent <= 0, "the output's scale is too small for the input's");
  const auto swish = [&](std::int64_t code) {
    const std::int32_t fine = saturate_int16(code * 128);
    // x / 3, saturated to [-1, 1]. The last doubling comes after the product, to saturate late.
    std::int32_t third = saturate_int16(std::int64_t{fine} << std::max(to_gate.exponent - 1, 0));
    third = high_product_int16(third, to_gate.reduced());
    third = to_gate.exponent > 0 ? saturate_int16(2 * third)
                                 : shift_right_rounded(third, -to_gate.exponent);
    const std::int32_t gate = (third + 32768) / 2;
    return shift_right_rounded(gate * high_product_int16(fine, to_output.reduced()) / 32768,
                               -to_output.exponent);
  };
  return map_codes(input, swish, output);
}

// What a code of the output stands for. Tables use the ends of the range where a function has no
// finite value.
float real_of_code(const OutputSpec& output, std::int64_t code) {
  return static_cast<float>(code - output.quantization.zero_point()) * output.quantization.scale();
}

}  // namespace

Tensor clip(const Tensor& input, Limits<float> limits, const OutputSpec& output) {
  if (holds_reals(input))
    return map_reals(
        input, [&](float x) { return limits.clamp(x); }, output);
  const Multiplier multiplier = scale_ratio(input, output);
  const float scale = output.quantization.scale();
  const Limits<std::int64_t> codes = {round_into(limits.low / scale, INT32_MIN, INT32_MAX),
                                      round_into(limits.high / scale, INT32_MIN, INT32_MAX)};
  return map_codes(
      input, [&](std::int64_t code) { return codes.clamp(rescale(code, multiplier)); }, output);
}

Tensor leaky_relu(const Tensor& input, float slope, const OutputSpec& output) {
  if (holds_reals(input)) {
    return map_reals(
        input, [&](float x) { return x > 0 ? x : x * slope; }, output);
  }
  const Multiplier positive = scale_ratio(input, output);
  const Multiplier negative = scale_ratio(input, output, slope);
  return map_codes(
      input, [&](std::int64_t x) { return rescale(x, x < 0 ? negative : positive); }, output);
}

Tensor absolute(const Tensor& input, const OutputSpec& output) {
  if (holds_reals(input))
    return map_reals(
        input, [](float x) { return std::abs(x); }, output);
  if (input.type() == Type::Int32) {
    Tensor result(output, input.shape());
    for (std::int64_t i = 0; i < input.size(); ++i) {
      result.set_integer(i, std::abs(input.integer(i)));
    }
    return result;
  }
  const Multiplier multiplier =
      input.quantization().empty() ? Multiplier::of(1) : scale_ratio(input, output);
  return map_codes(
      input, [&](std::int64_t code) { return rescale(std::abs(code), multiplier); }, output);
}

Tensor negate(const Tensor& input, const OutputSpec& output) {
  if (holds_reals(input))
    return map_reals(
        input, [](float x) { return -x; }, output);
  if (input.type() != Type::Int32) refuse_type(input.type());
  Tensor result(output, input.shape());
  for (std::int64_t i = 0; i < input.size(); ++i) result.set_integer(i, -input.integer(i));
  return result;
}

Tensor logistic(const Tensor& input, const OutputSpec& output) {
  if (input.type() == Type::Int16) return apply_int16_table(input, table_logistic, -12, output);
  const auto function = [&](float x) {
    // Far to the left, TFLite's float kernel takes exp(x) itself.
    return holds_reals(input) && x < -9 ? std::exp(x) : 1 / (1 + std::exp(-x));
  };
  return apply_function(input, function, output);
}

Tensor hyperbolic_tangent(const Tensor& input, const OutputSpec& output) {
  if (input.type() == Type::Int16) return apply_int16_table(input, table_tanh, -11, output);
  return apply_function(
      input, [](float x) { return std::tanh(x); }, output);
}

Tensor hard_swish(const Tensor& input, const OutputSpec& output) {
  if (!holds_reals(input)) return hard_swish_codes(input, output);
  return map_reals(
      input, [](float x) { return x * std::clamp(x + 3, 0.0F, 6.0F) / 6; }, output);
}

Tensor elu(const Tensor& input, const OutputSpec& output) {
  return apply_function(
      input, [](float x) { return x < 0 ? std::expm1(x) : x; }, output);
}

Tensor gelu(const Tensor& input, bool approximate, const OutputSpec& output) {
  constexpr auto kSqrtHalf = static_cast<float>(std::numbers::sqrt2 / 2);
  constexpr auto kSlope = static_cast<float>(std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  const auto function = [&](float x) {
    return 0.5F * x *
           (approximate ? 1 + std::tanh(kSlope * (x + 0.044715F * x * x * x))
                        : std::erfc(-x * kSqrtHalf));
  };
  return apply_function(input, function, output);
}

Tensor exponential(const Tensor& input, const OutputSpec& output) {
  return apply_function(
      input, [](float x) { return std::exp(x); }, output);
}

Tensor logarithm(const Tensor& input, const OutputSpec& output) {
  if (holds_reals(input))
    return map_reals(
        input, [](float x) { return std::log(x); }, output);
  const float lowest = real_of_code(output, lowest_of(output.type));
  return apply_function(
      input, [&](float x) { return x > 0 ? std::log(x) : lowest; }, output);
}

Tensor square_root(const Tensor& input, const OutputSpec& output) {
  if (holds_reals(input))
    return map_reals(
        input, [](float x) { return std::sqrt(x); }, output);
  const float from = input.scale();
  const float to = output.quantization.scale();
  const auto root = [&](std::int64_t code) {
    return round_into(std::sqrt(from * static_cast<float>(code)) / to, 0, INT32_MAX);
  };
  return map_codes(input, root, output);
}

Tensor inverse_square_root(const Tensor& input, const OutputSpec& output) {
  if (holds_reals(input))
    return map_reals(
        input, [](float x) { return 1 / std::sqrt(x); }, output);
  if (input.type() == Type::Int16) {
    const float highest = real_of_code(output, INT16_MAX);
    return apply_function(
        input, [&](float x) { return x > 0 ? 1 / std::sqrt(x) : highest; }, output);
  }
  constexpr int kFractionBits = 20;
  Multiplier multiplier =
      Multiplier::of(1.0 / (std::sqrt(input.scale()) * output.quantization.scale()));
  multiplier.exponent -= kFractionBits;
  // TFLite stops at a negative value. Here it saturates as zero does.
  const auto function = [&](std::int64_t code) {
    if (code <= 0) return INT32_MAX;
    Multiplier root = fixed_inverse_sqrt(static_cast<std::int32_t>(code));
    root.exponent += kFractionBits;
    return rescale(rescale(1, root), multiplier);
  };
  return map_codes(input, function, output);
}

}  // namespace npusim::reference
