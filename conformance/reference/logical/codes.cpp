// Changes of scale, and the operators that only add one to what they move.
#include <algorithm>
#include <cmath>

#include "conformance/reference/convert.h"
#include "conformance/reference/elementwise.h"
#include "conformance/reference/logical/kernels.h"

namespace npusim::reference::logical {

Tensor quantize_to_even(const Tensor& reals, const OutputSpec& output) {
  Tensor result(output, reals.shape());
  for (std::int64_t i = 0; i < reals.size(); ++i) {
    const float steps = std::nearbyint(reals.real(i) * (1 / result.scale()));
    result.set_saturated(i, round_into(steps, INT32_MIN, INT32_MAX) + result.zero_point());
  }
  return result;
}

Tensor requantize(const Tensor& input, const OutputSpec& output, Ties ties) {
  const bool same = input.type() == output.type && input.quantization() == output.quantization;
  if (same || input.type() == Type::Float32) return input;
  if (ties == Ties::Double) return quantize(input, output);
  Tensor result(output, input.shape());
  const Multiplier multiplier = Multiplier::of(double{input.scale()} / result.scale());
  for (std::int64_t i = 0; i < input.size(); ++i) {
    // A 17-bit code times a 31-bit multiplier is exact in a double.
    const auto product =
        static_cast<double>((input.integer(i) - input.zero_point()) * multiplier.value);
    const double exact = std::ldexp(product, multiplier.exponent - 31);
    const double rounded = ties == Ties::Natural ? std::floor(exact + 0.5) : std::trunc(exact);
    result.set_saturated(i, static_cast<std::int64_t>(rounded) + result.zero_point());
  }
  return result;
}

Tensor clamp(const Tensor& input, Limits<float> limits) {
  Tensor result = input;
  const auto code = [&](float real) {
    return round_into(real / input.scale(), INT32_MIN, INT32_MAX) + input.zero_point();
  };
  for (std::int64_t i = 0; i < input.size(); ++i) {
    if (input.type() == Type::Float32) {
      result.set_real(i, limits.clamp(input.real(i)));
    } else {
      result.set_saturated(i, std::clamp(input.integer(i), code(limits.low), code(limits.high)));
    }
  }
  return result;
}

Tensor look_up(const Tensor& input, const Tensor& table) {
  require(table.size() == (is_8_bit(input.type()) ? 256 : 513), "the table has the wrong length");
  Tensor result = input;
  for (std::int64_t i = 0; i < input.size(); ++i) {
    const std::int64_t position = input.integer(i) - lowest_of(input.type());
    if (is_8_bit(input.type())) {
      result.set_integer(i, table.integer(position));
      continue;
    }
    const std::int64_t left = table.integer(position / 128);
    const std::int64_t right = table.integer(position / 128 + 1);
    result.set_integer(i, left + (((right - left) * (position % 128) + 64) >> 7));
  }
  return result;
}

Tensor concat(const std::vector<Tensor>& inputs, std::int64_t axis, const OutputSpec& output) {
  std::vector<Tensor> scaled;
  std::vector<const Tensor*> parts;
  scaled.reserve(inputs.size());
  parts.reserve(inputs.size());
  for (const Tensor& input : inputs)
    parts.push_back(&scaled.emplace_back(requantize(input, output)));
  return concatenate(parts, axis, output);
}

Tensor pad_with(const Tensor& input, const Indices& amounts, float value) {
  Tensor filler = Tensor::from_reals({}, {value});
  if (input.type() != Type::Float32) filler = quantize_to_even(filler, input.like());
  return pad(input, amounts, &filler, input.like());
}

Tensor minimum(const Tensor& a, const Tensor& b, const OutputSpec& output) {
  return reference::minimum(requantize(a, output), requantize(b, output), output);
}

Tensor maximum(const Tensor& a, const Tensor& b, const OutputSpec& output) {
  return reference::maximum(requantize(a, output), requantize(b, output), output);
}

}  // namespace npusim::reference::logical
