#include "conformance/reference/pool.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "conformance/reference/indexing.h"
#include "conformance/reference/lookup.h"

namespace npusim::reference {
namespace {

// `reduce` turns the values under one window, reals or codes, into the result.
template <typename Reduce>
Tensor pool_windows(const Tensor& input, const PoolWindow& window, FusedActivation activation,
                    const OutputSpec& output, const Reduce& reduce) {
  require_same_type(input.type(), output.type);
  if (input.type() == Type::Int64) refuse_type(input.type());
  const Nhwc in(input.shape());
  const AxisWalk rows(window.sliding.padding, window.sliding.y, in.height, window.height);
  const AxisWalk columns(window.sliding.padding, window.sliding.x, in.width, window.width);
  const Shape shape = {in.batches, rows.outputs(), columns.outputs(), in.depth};
  require_bounded_work(count_of(shape), std::min<std::int64_t>(window.height, in.height) *
                                            std::min<std::int64_t>(window.width, in.width));
  Tensor result(output, shape);
  const auto run = [&]<typename T>(const std::vector<T>& values, Limits<T> limits, auto set) {
    std::vector<T> taps;
    for_each_coordinate(shape, [&](std::int64_t index, const Shape& at) {
      taps.clear();
      const std::int64_t first_x = columns.first_tap(at[2]), end_x = columns.end_tap(at[2]);
      for (std::int64_t ky = rows.first_tap(at[1]); ky < rows.end_tap(at[1]); ++ky) {
        for (std::int64_t kx = first_x; kx < end_x; ++kx) {
          taps.push_back(
              values[in.pixel(at[0], rows.input(at[1], ky), columns.input(at[2], kx)) + at[3]]);
        }
      }
      require(!taps.empty(), "a window holds nothing but padding");
      (result.*set)(index, limits.clamp(reduce(taps)));
    });
  };
  if (input.type() == Type::Float32) {
    run(input.reals(), real_limits(activation), &Tensor::set_real);
  } else {
    run(input.integers(), code_limits(activation, output), &Tensor::set_integer);
  }
  return result;
}

float window_average(const std::vector<float>& taps) {
  return std::accumulate(taps.begin(), taps.end(), 0.0F) / static_cast<float>(taps.size());
}

std::int64_t window_average(const std::vector<std::int64_t>& taps) {
  return divide_rounded(std::reduce(taps.begin(), taps.end()), std::ssize(taps));
}

}  // namespace

Tensor max_pool(const Tensor& input, const PoolWindow& window, FusedActivation activation,
                const OutputSpec& output) {
  return pool_windows(input, window, activation, output,
                      [](const auto& taps) { return std::ranges::max(taps); });
}

Tensor average_pool(const Tensor& input, const PoolWindow& window, FusedActivation activation,
                    const OutputSpec& output) {
  return pool_windows(input, window, activation, output,
                      [](const auto& taps) { return window_average(taps); });
}

Tensor l2_pool(const Tensor& input, const PoolWindow& window, FusedActivation activation,
               const OutputSpec& output) {
  const Tensor squares = map_reals(
      input, [](float x) { return x * x; }, input.like());
  const Tensor means = average_pool(squares, window, FusedActivation::None, output);
  const Limits<float> limits = real_limits(activation);
  return map_reals(
      means, [&](float x) { return limits.clamp(std::sqrt(x)); }, output);
}

}  // namespace npusim::reference
