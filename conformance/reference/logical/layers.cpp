// Convolutions, products and pools.
#include <algorithm>
#include <cmath>

#include "conformance/reference/conv.h"
#include "conformance/reference/indexing.h"
#include "conformance/reference/logical/kernels.h"
#include "conformance/reference/reduce.h"

namespace npusim::reference::logical {
namespace {

// TFLite's per-channel weights have no zero points, so these are taken off first.
Tensor symmetric_weights(const Tensor& weights) {
  if (weights.type() == Type::Float32) return weights;
  Tensor result(Type::Int16, weights.shape(), {weights.quantization().scales, {0}});
  for (std::int64_t i = 0; i < weights.size(); ++i) {
    const std::int64_t channel = i / (weights.size() / weights.shape()[0]);
    result.set_integer(i, weights.integer(i) - weights.quantization().zero_point(channel));
  }
  return result;
}

// Sums of int16 codes take the 64-bit path, whatever the bias is stored as.
Tensor wide_bias(const Tensor& bias) {
  if (bias.type() == Type::Float32) return bias;
  return Tensor::from_integers(Type::Int64, bias.shape(), bias.integers());
}

Shape shape_of_windows(const Shape& input, const Sliding& sliding, std::int64_t height,
                       std::int64_t width, std::int64_t depth) {
  return {input[0], AxisWalk(sliding.padding, sliding.y, input[1], height).outputs(),
          AxisWalk(sliding.padding, sliding.x, input[2], width).outputs(), depth};
}

Shape shape_of_pool(const Shape& input, const PoolWindow& window) {
  return shape_of_windows(input, window.sliding, window.height, window.width, input[3]);
}

// The padding that lets a last, partial window fit, unless that would start beyond the input.
int overhang(const WindowAxis& axis, std::int64_t inputs, int taps) {
  const std::int64_t padded = inputs + axis.pad_before + axis.pad_after;
  const std::int64_t extent = std::int64_t{taps - 1} * axis.dilation + 1;
  std::int64_t start = 0;
  while (start + extent < padded) start += axis.stride;
  return start >= inputs + axis.pad_before ? 0 : static_cast<int>(start + extent - padded);
}

Indices spatial_amounts(const Sliding& sliding, int more_rows, int more_columns) {
  return {0,
          0,
          sliding.y.pad_before,
          sliding.y.pad_after + more_rows,
          sliding.x.pad_before,
          sliding.x.pad_after + more_columns,
          0,
          0};
}

PoolWindow unpadded(PoolWindow window) {
  for (WindowAxis* axis : {&window.sliding.y, &window.sliding.x}) {
    axis->pad_before = axis->pad_after = 0;
  }
  return window;
}

}  // namespace

Tensor conv2d(const Tensor& input, const Tensor& weights, const Tensor& bias,
              const Sliding& sliding, const OutputSpec& output) {
  const Shape& taps = weights.shape();
  if (input.size() == 0) {
    return {output, shape_of_windows(input.shape(), sliding, taps[1], taps[2], taps[0])};
  }
  const Tensor widened = wide_bias(bias);
  return reference::conv2d(input, symmetric_weights(weights), &widened, sliding,
                           FusedActivation::None, output);
}

Tensor linear(const Tensor& input, const Tensor& weights, const Tensor& bias,
              const OutputSpec& output) {
  OutputSpec shaped = output;
  shaped.shape = input.shape();
  shaped.shape->back() = weights.shape()[0];
  const Tensor widened = wide_bias(bias);
  return fully_connected(input, symmetric_weights(weights), &widened, FusedActivation::None,
                         shaped);
}

Tensor matmul(const Tensor& a, const Tensor& b, const OutputSpec& output) {
  return batch_matmul(a, b, output);
}

Tensor max_pool2d(const Tensor& input, const PoolWindow& window, bool ceil_mode) {
  const Sliding& sliding = window.sliding;
  const int more_rows = ceil_mode ? overhang(sliding.y, input.shape()[1], window.height) : 0;
  const int more_columns = ceil_mode ? overhang(sliding.x, input.shape()[2], window.width) : 0;
  const Tensor padded =
      pad_with(input, spatial_amounts(sliding, more_rows, more_columns), -HUGE_VALF);
  if (input.size() == 0) return {input.like(), shape_of_pool(padded.shape(), unpadded(window))};
  return max_pool(padded, unpadded(window), FusedActivation::None, input.like());
}

Tensor avg_pool2d(const Tensor& input, PoolWindow window, bool ceil_mode, bool count_include_pad) {
  const int more_rows = ceil_mode ? overhang(window.sliding.y, input.shape()[1], window.height) : 0;
  const int more_columns =
      ceil_mode ? overhang(window.sliding.x, input.shape()[2], window.width) : 0;
  const Tensor counted =
      count_include_pad ? pad_with(input, spatial_amounts(window.sliding, 0, 0), 0) : input;
  if (count_include_pad) window = unpadded(window);
  window.sliding.y.pad_after += more_rows;
  window.sliding.x.pad_after += more_columns;
  if (input.size() == 0) return {input.like(), shape_of_pool(counted.shape(), window)};
  return average_pool(counted, window, FusedActivation::None, input.like());
}

Tensor adaptive_avg_pool2d(const Tensor& input, std::int64_t height, std::int64_t width) {
  const Shape& in = input.shape();
  Tensor result(input.like(), {in[0], height, width, in[3]});
  for_each_coordinate(result.shape(), [&](std::int64_t index, const Shape& at) {
    const std::int64_t top = at[1] * in[1] / height;
    const std::int64_t left = at[2] * in[2] / width;
    const auto rows = static_cast<int>(((at[1] + 1) * in[1] + height - 1) / height - top);
    const auto columns = static_cast<int>(((at[2] + 1) * in[2] + width - 1) / width - left);
    const Tensor cells =
        slice(input, {at[0], top, left, at[3]}, {1, rows, columns, 1}, input.like());
    result.copy_element(
        index, average_pool(cells, {rows, columns}, FusedActivation::None, input.like()), 0);
  });
  return result;
}

Tensor mean(const Tensor& input, const Indices& axes, const OutputSpec& output) {
  if (input.size() > 0) return reduce(Reduction::Mean, input, axes, output);
  Shape shape = input.shape();
  for (const std::int64_t axis : axes) shape[checked_axis(axis, input.rank())] = 1;
  require(count_of(shape) == 0, "there is nothing to average");
  return {output, shape};
}

}  // namespace npusim::reference::logical
