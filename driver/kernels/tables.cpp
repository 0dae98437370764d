#include "driver/kernels/tables.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>

#include "driver/codegen/multiplier.h"
#include "driver/shapes/refusal.h"

namespace npusim::driver {
namespace {

// `function` maps a code to a code, both without their zero points.
Table tabulate_codes(DataType type, Affine in, Affine out,
                     const std::function<std::int64_t(int)>& function) {
  if (type != DataType::Int8 && type != DataType::UInt8) {
    refuse_call("the function is a table of 8-bit codes, and cannot take {}", to_string(type));
  }
  Table table;
  for (std::int64_t code = min_value(type); code <= max_value(type); ++code) {
    const std::int64_t result = function(static_cast<int>(code) - in.zero_point) + out.zero_point;
    table.push_back(
        static_cast<std::uint8_t>(std::clamp(result, min_value(type), max_value(type))));
  }
  return table;
}

std::int64_t nearest_steps(float steps) { return std::lround(std::clamp(steps, -1e6F, 1e6F)); }

Table tabulate_reals(DataType type, Affine in, Affine out, float (*function)(float)) {
  return tabulate_codes(type, in, out, [&](int code) {
    return nearest_steps(function(in.scale * static_cast<float>(code)) * (1 / out.scale));
  });
}

// A factor in the 16-bit fixed point of TFLite's hard swish: mantissa / 2^15 * 2^exponent.
struct HalfWordFactor {
  explicit HalfWordFactor(float factor) {
    const Scale scale = requantization_scale(factor);
    mantissa = std::min<std::int64_t>((scale.multiplier + 0x8000) >> 16, INT16_MAX);
    exponent = 31 - scale.shift;
  }
  std::int64_t times_mantissa(std::int64_t value) const {
    return (value * mantissa + (1 << 14)) >> 15;
  }
  // Applies a negative exponent, with ties away from zero.
  std::int64_t shifted_down(std::int64_t value) const {
    return std::llround(std::ldexp(static_cast<double>(value), std::min(exponent, 0)));
  }

  std::int64_t mantissa;
  int exponent;
};

std::int64_t shifted_up_in_int16(std::int64_t value, int bits) {
  return std::clamp<std::int64_t>(value * (std::int64_t{1} << bits), INT16_MIN, INT16_MAX);
}

}  // namespace

Table tanh_table(DataType type, Affine in, Affine out) {
  return tabulate_reals(type, in, out, [](float x) { return std::tanh(x); });
}

Table sigmoid_table(DataType type, Affine in, Affine out) {
  return tabulate_reals(type, in, out, [](float x) { return 1 / (1 + std::exp(-x)); });
}

// x * gate(x), where the gate rises from 0 at -3 to 1 at 3.
Table hard_swish_table(DataType type, Affine in, Affine out) {
  constexpr int kFineSteps = 128;
  const float fine_scale = in.scale / kFineSteps;
  const HalfWordFactor to_output(fine_scale / out.scale);
  const HalfWordFactor to_gate(fine_scale / (3.0F / 32768));
  if (to_output.exponent > 0) {
    refuse_call("hard_swish: the input's scale {} must be below {} times the output's {}", in.scale,
                kFineSteps, out.scale);
  }
  return tabulate_codes(type, in, out, [&](int code) {
    const std::int64_t fine = code * kFineSteps;
    std::int64_t gate =
        to_gate.times_mantissa(shifted_up_in_int16(fine, std::max(to_gate.exponent - 1, 0)));
    gate = to_gate.exponent > 0 ? shifted_up_in_int16(gate, 1) : to_gate.shifted_down(gate);
    gate = (gate + 32768) / 2;
    return to_output.shifted_down(gate * to_output.times_mantissa(fine) / 32768);
  });
}

Table leaky_relu_table(DataType type, Affine in, Affine out, float alpha) {
  const Scale above = requantization_scale(in.scale / out.scale);
  const Scale below = requantization_scale(in.scale * std::abs(alpha) / out.scale);
  return tabulate_codes(type, in, out, [&](int code) {
    return code >= 0 ? apply_scale(code, above) : apply_scale(alpha < 0 ? -code : code, below);
  });
}

Array gelu_codes(DataType type, Affine in, Affine out, bool by_tanh) {
  const bool interpolates = type == DataType::Int16;
  Array codes = Array::zeros(type, {interpolates ? 513 : 256});
  for (std::int64_t i = 0; i < codes.size(); ++i) {
    const double x =
        double{in.scale} *
        static_cast<double>(min_value(type) + i * (interpolates ? 128 : 1) - in.zero_point);
    const double gate =
        by_tanh ? std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))
                : std::erf(x / std::numbers::sqrt2);
    const std::int64_t steps = std::llround(std::clamp(x / 2 * (1 + gate) / out.scale, -1e6, 1e6));
    codes.set_integer(i, std::clamp(steps + out.zero_point, min_value(type), max_value(type)));
  }
  return codes;
}

Table relu_table(DataType type, Affine in, Affine out, float min, float max) {
  const Scale scale = requantization_scale(in.scale / out.scale);
  const std::int64_t low = clamp_code(min, type, out) - out.zero_point;
  const std::int64_t high = clamp_code(max, type, out) - out.zero_point;
  return tabulate_codes(type, in, out, [&](int code) {
    return std::min(std::max(apply_scale(code, scale), low), high);
  });
}

int clamp_code(float limit, DataType type, Affine out) {
  // Float holds every narrow code, and is what TFLite divides in.
  const double steps = type == DataType::Int32 ? double{limit} / out.scale : limit / out.scale;
  const std::int64_t code = std::llround(std::clamp(steps, -0x1p33, 0x1p33)) + out.zero_point;
  return static_cast<int>(std::clamp(code, min_value(type), max_value(type)));
}

}  // namespace npusim::driver
