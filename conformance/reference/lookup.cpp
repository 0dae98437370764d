#include "conformance/reference/lookup.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "conformance/reference/rounding.h"

namespace npusim::reference {
namespace {

Limits<float> int16_span(const Quantization& quantization) {
  return {quantization.scale() * static_cast<float>(INT16_MIN - quantization.zero_point()),
          quantization.scale() * static_cast<float>(INT16_MAX - quantization.zero_point())};
}

}  // namespace

InterpolatedTable::InterpolatedTable(const RealFunction& function, const Quantization& input,
                                     const Quantization& output) {
  const Limits<float> domain = int16_span(input);
  const Limits<float> range = int16_span(output);
  const float step = (domain.high - domain.low) / 512;
  const float codes_per_unit = 65536 / (range.high - range.low);
  const auto code_at = [&](float x) { return function(x) * codes_per_unit; };
  for (int i = 0; i < 512; ++i) {
    const float start = domain.low + static_cast<float>(i) * step;
    const float knot = std::round(code_at(start));
    const float next = code_at(domain.low + static_cast<float>(i + 1) * step);
    // Each knot takes half of the error at its segment's middle.
    const float error = std::round((next + knot) / 2) - std::round(code_at(start + step / 2));
    knots_[i] = round_into(knot - std::round(error / 2), INT16_MIN, INT16_MAX);
  }
  knots_[512] = round_into(code_at(domain.high), INT16_MIN, INT16_MAX);
}

std::int32_t InterpolatedTable::operator()(std::int64_t code) const {
  const auto position = static_cast<int>(std::clamp<std::int64_t>(code + 32768, 0, 65535));
  const std::int16_t base = knots_[position / 128];
  const auto slope = static_cast<std::int16_t>(knots_[position / 128 + 1] - base);
  return static_cast<std::int16_t>(base + ((slope * (position % 128) + 64) >> 7));
}

Tensor apply_function(const Tensor& input, const RealFunction& function, const OutputSpec& output) {
  if (input.type() == Type::Float32) return map_reals(input, function, output);
  require_same_type(input.type(), output.type);
  if (input.type() == Type::Int16) {
    const InterpolatedTable table(function, input.quantization(), output.quantization);
    Tensor result(output, input.shape());
    for (std::int64_t i = 0; i < input.size(); ++i) result.set_integer(i, table(input.integer(i)));
    return result;
  }
  const float scale = input.scale();
  const float codes_per_unit = 1 / output.quantization.scale();
  const auto lookup = [&](std::int64_t code) {
    const float real = function(scale * static_cast<float>(code));
    return round_into(real * codes_per_unit, INT32_MIN, INT32_MAX);
  };
  return map_codes(input, lookup, output);
}

Tensor map_reals(const Tensor& input, const RealFunction& function, const OutputSpec& output) {
  Tensor result(output, input.shape());
  for (std::int64_t i = 0; i < input.size(); ++i) result.set_real(i, function(input.real(i)));
  return result;
}

Tensor map_codes(const Tensor& input, const std::function<std::int64_t(std::int64_t)>& function,
                 const OutputSpec& output) {
  if (bytes_of(input.type()) > 2) refuse_type(input.type());
  Tensor result(output, input.shape());
  const std::int64_t from = input.zero_point();
  const std::int64_t to = result.zero_point();
  const std::int64_t lowest = lowest_of(input.type());
  const std::int64_t codes = highest_of(input.type()) - lowest + 1;
  // A tensor with more elements than there are codes asks for each code once.
  std::vector<std::int64_t> table(input.size() > codes ? codes : 0);
  for (std::int64_t i = 0; i < std::ssize(table); ++i) table[i] = function(lowest + i - from);
  for (std::int64_t i = 0; i < input.size(); ++i) {
    const std::int64_t code = input.integer(i);
    result.set_saturated(i, (table.empty() ? function(code - from) : table[code - lowest]) + to);
  }
  return result;
}

}  // namespace npusim::reference
