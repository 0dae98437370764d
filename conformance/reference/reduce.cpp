#include "conformance/reference/reduce.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "conformance/reference/indexing.h"
#include "conformance/reference/rounding.h"

namespace npusim::reference {
namespace {

// One total for each element of `reduced`, from the values in row-major order.
template <typename T>
std::vector<T> fold_values(Reduction reduction, const std::vector<T>& values, const Shape& shape,
                           const Shape& reduced) {
  std::vector<T> totals(count_of(reduced));
  std::vector<bool> started(totals.size());
  for_each_pair(shape, reduced, [&](std::int64_t from, std::int64_t, std::int64_t to) {
    if (!started[to]) {
      totals[to] = values[from];
      started[to] = true;
    } else if (reduction == Reduction::Min) {
      totals[to] = std::min(totals[to], values[from]);
    } else if (reduction == Reduction::Max) {
      totals[to] = std::max(totals[to], values[from]);
    } else {
      totals[to] += values[from];
    }
  });
  return totals;
}

// TFLite folds the division into the multiplier, which it cuts rather than rounds.
Multiplier divided_multiplier(Multiplier multiplier, std::int64_t count) {
  const int bits = std::min(static_cast<int>(std::bit_width(static_cast<std::uint64_t>(count))) - 1,
                            31 + multiplier.exponent);
  return {static_cast<std::int32_t>((std::int64_t{multiplier.value} << bits) / count),
          multiplier.exponent - bits};
}

double value_for_ordering(const Tensor& tensor, std::int64_t index) {
  if (tensor.type() != Type::Float32) return static_cast<double>(tensor.integer(index));
  return std::isnan(tensor.real(index)) ? -HUGE_VAL : tensor.real(index);
}

Tensor arg_extreme(const Tensor& input, std::int64_t signed_axis, int sign,
                   const OutputSpec& output) {
  const int axis = checked_axis(signed_axis, input.rank());
  const std::int64_t length = input.shape()[axis];
  require(length > 0, "the axis is empty");
  Shape shape = input.shape();
  shape[axis] = 1;
  Tensor result(output, shape);
  const std::int64_t inner = product_of(shape, axis + 1, input.rank());
  for (std::int64_t i = 0; i < result.size(); ++i) {
    const auto value = [&](std::int64_t position) {
      return sign * value_for_ordering(input, (i / inner * length + position) * inner + i % inner);
    };
    std::int64_t best = 0;
    for (std::int64_t position = 1; position < length; ++position) {
      if (value(position) > value(best)) best = position;
    }
    result.set_integer(i, best);
  }
  return result;
}

}  // namespace

Tensor reduce(Reduction reduction, const Tensor& input, const std::vector<std::int64_t>& axes,
              const OutputSpec& output) {
  require_same_type(input.type(), output.type);
  require(input.size() > 0, "the input is empty");
  if (input.type() == Type::Int64) refuse_type(input.type());
  Shape shape = input.shape();
  for (const std::int64_t axis : axes) shape[checked_axis(axis, input.rank())] = 1;
  Tensor result(output, shape);
  const std::int64_t count = input.size() / result.size();
  const std::int64_t divisor = reduction == Reduction::Mean ? count : 1;

  if (input.type() == Type::Float32) {
    const std::vector<float> totals = fold_values(reduction, input.reals(), input.shape(), shape);
    for (std::int64_t i = 0; i < result.size(); ++i) {
      result.set_real(i, totals[i] / static_cast<float>(divisor));
    }
    return result;
  }
  const auto totals = fold_values(reduction, input.integers(), input.shape(), shape);
  if (reduction == Reduction::Min || reduction == Reduction::Max || input.type() == Type::Int32) {
    for (std::int64_t i = 0; i < result.size(); ++i) result.set_integer(i, totals[i] / divisor);
    return result;
  }
  const Multiplier multiplier =
      divided_multiplier(Multiplier::of(double{input.scale()} / result.scale()), divisor);
  for (std::int64_t i = 0; i < result.size(); ++i) {
    const std::int64_t scaled = rescale(totals[i] - count * input.zero_point(), multiplier);
    result.set_saturated(i, scaled + result.zero_point());
  }
  return result;
}

Tensor arg_max(const Tensor& input, std::int64_t axis, const OutputSpec& output) {
  return arg_extreme(input, axis, 1, output);
}

Tensor arg_min(const Tensor& input, std::int64_t axis, const OutputSpec& output) {
  return arg_extreme(input, axis, -1, output);
}

TopK top_k(const Tensor& input, std::int64_t k, const OutputSpec& values,
           const OutputSpec& indices) {
  require(input.rank() > 0 && k > 0 && k <= input.shape().back(), "k does not fit the last axis");
  Shape shape = input.shape();
  const std::int64_t length = shape.back();
  shape.back() = k;
  TopK result{Tensor(values, shape), Tensor(indices, shape)};
  std::vector<std::int64_t> order(length);
  for (std::int64_t row = 0; row < input.size() / length; ++row) {
    std::iota(order.begin(), order.end(), row * length);
    std::ranges::stable_sort(order, [&](std::int64_t a, std::int64_t b) {
      return value_for_ordering(input, a) > value_for_ordering(input, b);
    });
    for (std::int64_t i = 0; i < k; ++i) {
      result.values.copy_element(row * k + i, input, order[i]);
      result.indices.set_integer(row * k + i, order[i] % length);
    }
  }
  return result;
}

}  // namespace npusim::reference
