#include "conformance/reference/normalize.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <span>

#include "conformance/reference/fixed_point.h"
#include "conformance/reference/lookup.h"
#include "conformance/reference/rounding.h"

namespace npusim::reference {
namespace {

using RealRow = std::span<float>;
using CodeRow = std::span<std::int64_t>;

template <typename T>
void for_each_row(const Tensor& input, std::vector<T>& values,
                  const std::function<void(std::span<T>)>& transform) {
  require(input.rank() > 0, "the input must have an axis");
  for (std::int64_t first = 0; first < input.size(); first += input.shape().back()) {
    transform(std::span(values).subspan(first, input.shape().back()));
  }
}

// These let `transform` overwrite each row with its results.
Tensor map_real_rows(const Tensor& input, const OutputSpec& output,
                     const std::function<void(RealRow)>& transform) {
  Tensor result(output, input.shape());
  std::vector<float> values = input.reals();
  for_each_row(input, values, transform);
  for (std::int64_t i = 0; i < result.size(); ++i) result.set_real(i, values[i]);
  return result;
}

Tensor map_code_rows(const Tensor& input, const OutputSpec& output,
                     const std::function<void(CodeRow)>& transform) {
  if (bytes_of(output.type) > 2) refuse_type(output.type);
  Tensor result(output, input.shape());
  std::vector<std::int64_t> values = input.integers();
  for_each_row(input, values, transform);
  for (std::int64_t i = 0; i < result.size(); ++i) result.set_saturated(i, values[i]);
  return result;
}

template <typename T>
void subtract_largest(std::span<T> row) {
  const T largest = std::ranges::max(row);
  for (T& value : row) value -= largest;
}

// The exponentials of 8-bit codes' distances below the largest of their row.
class CodeExponentials {
 public:
  CodeExponentials(const Tensor& input, float beta) {
    if (!is_8_bit(input.type())) refuse_type(input.type());
    require(beta > 0, "beta must be positive");
    to_q5_ = Multiplier::of(std::min<double>(double{beta} * input.scale() * 0x1p26, INT32_MAX));
    lowest_ = -((std::int64_t{31} << 26) >> std::max(to_q5_.exponent, 0));
  }

  bool negligible(std::int64_t distance) const { return distance < lowest_; }
  std::int32_t argument(std::int64_t distance) const { return rescale(distance, to_q5_); }
  std::int32_t operator()(std::int64_t distance) const {
    return negligible(distance) ? 0 : fixed_exp(argument(distance));
  }
  // In Q12.
  std::int32_t sum(CodeRow distances) const {
    std::int64_t total = 0;
    for (const std::int64_t distance : distances) {
      total += shift_right_rounded((*this)(distance), 12);
    }
    return static_cast<std::int32_t>(std::min<std::int64_t>(total, INT32_MAX));
  }

 private:
  Multiplier to_q5_;
  std::int64_t lowest_;
};

Tensor softmax_8_bit(const Tensor& input, float beta, const OutputSpec& output) {
  const CodeExponentials exponentials(input, beta);
  return map_code_rows(input, output, [&](CodeRow row) {
    subtract_largest(row);
    Multiplier inverse = fixed_reciprocal(exponentials.sum(row), 12);
    inverse.exponent += 8 * bytes_of(output.type) - 31;
    for (std::int64_t& value : row) {
      value = rescale(exponentials(value), inverse) + lowest_of(output.type);
    }
  });
}

Tensor softmax_int16(const Tensor& input, float beta, const OutputSpec& output) {
  // The tables span [-10, 0] and [0, 1], and give units of 2^-15.
  const Quantization results = Quantization::per_tensor(2.0F / 65535, 0);
  const InterpolatedTable exponential([](float x) { return std::exp(x); },
                                      Quantization::per_tensor(10.0F / 65535, INT16_MAX), results);
  const InterpolatedTable inverse_of_one_plus([](float x) { return 1 / (1 + x); },
                                              Quantization::per_tensor(1.0F / 65535, INT16_MIN),
                                              results);
  const Multiplier to_table = Multiplier::of(input.scale() * beta / (10.0 / 65535));
  return map_code_rows(input, output, [&](CodeRow row) {
    subtract_largest(row);
    std::int64_t sum = 0;
    for (std::int64_t& value : row) {
      value = exponential(std::int64_t{rescale(value, to_table)} + INT16_MAX);
      sum += value;
    }
    // The sum is 2^power * (1 + fraction / 2^16).
    const int power = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(sum))) - 1;
    const std::int64_t fraction = divide_rounded(sum << 16, std::int64_t{1} << power) - 65536;
    const std::int64_t inverse = inverse_of_one_plus(fraction + INT16_MIN);
    for (std::int64_t& value : row) {
      value = divide_rounded(value * inverse, std::int64_t{1} << power);
    }
  });
}

}  // namespace

Tensor softmax(const Tensor& input, float beta, const OutputSpec& output) {
  if (input.type() == Type::Int16) return softmax_int16(input, beta, output);
  if (input.type() != Type::Float32) return softmax_8_bit(input, beta, output);
  return map_real_rows(input, output, [&](RealRow row) {
    subtract_largest(row);
    float sum = 0;
    for (float& value : row) {
      value = std::exp(value * beta);
      sum += value;
    }
    for (float& value : row) value /= sum;
  });
}

Tensor log_softmax(const Tensor& input, const OutputSpec& output) {
  if (input.type() == Type::Float32) {
    return map_real_rows(input, output, [](RealRow row) {
      subtract_largest(row);
      float sum = 0;
      for (const float value : row) sum += std::exp(value);
      for (float& value : row) value -= std::log(sum);
    });
  }
  const CodeExponentials exponentials(input, 1);
  return map_code_rows(input, output, [&](CodeRow row) {
    subtract_largest(row);
    const std::int64_t log_sum = fixed_log(exponentials.sum(row));
    for (std::int64_t& value : row) {
      // From Q5 to sixteenths, with the top code standing for 0.
      value = exponentials.negligible(value)
                  ? lowest_of(output.type)
                  : divide_rounded(exponentials.argument(value) - log_sum, 1 << 22) +
                        highest_of(output.type);
    }
  });
}

Tensor l2_normalize(const Tensor& input, const OutputSpec& output) {
  if (input.type() == Type::Float32) {
    return map_real_rows(input, output, [](RealRow row) {
      float squares = 0;
      for (const float value : row) squares += value * value;
      for (float& value : row) value /= std::max(std::sqrt(squares), 1e-6F);
    });
  }
  if (!is_8_bit(input.type())) refuse_type(input.type());
  return map_code_rows(input, output, [&](CodeRow row) {
    std::int64_t squares = 0;
    for (std::int64_t& value : row) {
      value -= input.zero_point();
      squares += value * value;
    }
    const Multiplier inverse = fixed_inverse_sqrt(std::min<std::int64_t>(squares, INT32_MAX));
    for (std::int64_t& value : row) {
      // The result's unit is 2^-7. The two types apply that factor on either side of a rounding.
      value = input.type() == Type::Int8 ? rescale(value, {inverse.value, inverse.exponent + 7})
                                         : rescale(value * 128, inverse) + 128;
    }
  });
}

}  // namespace npusim::reference
