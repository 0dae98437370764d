#include <algorithm>
#include <numeric>

#include "driver/kernels/kernel_frame.h"
#include "driver/shapes/geometry.h"
#include "driver/shapes/refusal.h"
#include "model/base/integers.h"

namespace npusim::driver {
namespace {

Tensor images_to_pool(std::string_view call, const Tensor& x) {
  Tensor images = as_images(call, x);
  if (std::min(images.size(1), images.size(2)) < 1 ||
      std::max(images.size(1), images.size(2)) > INT32_MAX) {
    refuse_call("{}: x's height and width must be 1 to 2^31 - 1, but its shape is {}", call,
                shape_string(x.shape()));
  }
  return images;
}

Tensor pooled_result(KernelFrame& frame, const Tensor& x, std::int64_t height, std::int64_t width) {
  Shape shape = x.shape();
  shape.end()[-3] = height;
  shape.end()[-2] = width;
  frame.allow_bricks();
  return frame.result(shape);
}

// Makes the padding part of the input, so that an average counts it.
Tensor with_stored_zeros(KernelFrame& frame, const Tensor& images, const Padding& pads) {
  Shape shape = images.shape();
  shape[1] += std::int64_t{pads.top} + pads.bottom;
  shape[2] += std::int64_t{pads.left} + pads.right;
  Tensor padded = frame.temporary(shape, images.dtype(), images.quantizer());
  const Affine affine = frame.codes_of(images, "x");
  frame.batch().add({.kind = CallKind::Pad,
                     .inputs = {affine},
                     .output = affine,
                     .pad_before = {0, pads.top, pads.left, 0},
                     .pad_after = {0, pads.bottom, pads.right, 0},
                     .fill = affine.zero_point},
                    {images}, padded);
  return padded;
}

Tensor apply_pool(std::string_view name, CallKind kind, const Tensor& x, Size2 kernel,
                  const PoolOptions& options, const Output& output) {
  KernelFrame frame(name, {x}, output);
  Tensor images = images_to_pool(name, x);
  const Padding& pads = options.padding;
  Call call = pool_call(name, kind, images, kernel, options);
  const Shape pooled = frame.shape_of(call, {images});
  Tensor result = pooled_result(frame, x, pooled[1], pooled[2]);
  if (options.count_include_pad && pads != Padding()) {
    images = with_stored_zeros(frame, images, pads);
    call.padding = {};
  }
  frame.add_unscaled(std::move(call), {images}, x, as_images(name, result));
  return frame.run(result);
}

// Outputs whose windows are equally long and follow each other.
struct AdaptiveRun {
  std::int64_t first_output = 0;
  std::int64_t outputs = 1;
  std::int64_t first_input = 0;
  int window = 1;
};

std::vector<AdaptiveRun> adaptive_runs(std::int64_t inputs, std::int64_t outputs) {
  if (inputs % outputs == 0) return {{0, outputs, 0, static_cast<int>(inputs / outputs)}};
  std::vector<AdaptiveRun> runs;
  runs.reserve(outputs);
  for (std::int64_t i = 0; i < outputs; ++i) {
    const std::int64_t start = i * inputs / outputs;
    runs.push_back({i, 1, start, static_cast<int>(ceil_div((i + 1) * inputs, outputs) - start)});
  }
  return runs;
}

void add_adaptive_windows(KernelFrame& frame, const Tensor& images, const Tensor& pooled) {
  const std::vector<AdaptiveRun> columns = adaptive_runs(images.size(2), pooled.size(2));
  for (const AdaptiveRun& row : adaptive_runs(images.size(1), pooled.size(1))) {
    const Tensor from = images.narrow(1, row.first_input, row.outputs * row.window);
    const Tensor to = pooled.narrow(1, row.first_output, row.outputs);
    for (const AdaptiveRun& column : columns) {
      const Size2 window = {row.window, column.window};
      frame.add_unscaled({.kind = CallKind::AveragePool, .kernel = window, .stride = window},
                         {from.narrow(2, column.first_input, column.outputs * column.window)},
                         images, to.narrow(2, column.first_output, column.outputs));
    }
  }
}

Tensor apply_reduction(CallKind kind, const Tensor& x, std::vector<int> axes, bool keepdim,
                       const Output& output) {
  KernelFrame frame(to_string(kind), {x}, output);
  std::ranges::sort(axes);
  Shape kept = x.shape();
  for (const int axis : axes) kept[axis] = 1;
  const Call call = {.kind = kind, .axes = std::move(axes)};
  Tensor result = frame.result(keepdim ? kept : frame.shape_of(call, {x}));
  frame.add_final(call, {x}, result);
  return frame.run(result);
}

}  // namespace

Call pool_call(std::string_view name, CallKind kind, const Tensor& images, Size2 kernel,
               const PoolOptions& options) {
  const Padding& pads = options.padding;
  Call call = {.kind = kind,
               .kernel = kernel,
               .stride = options.stride.value_or(kernel),
               .dilation = options.dilation,
               .padding = pads,
               .ceil_mode = options.ceil_mode};
  result_shape(name, call, {images});
  if (std::max(pads.top, pads.bottom) > kernel.height / 2 ||
      std::max(pads.left, pads.right) > kernel.width / 2) {
    refuse_call("{}: padding ({}, {}, {}, {}) exceeds half of the {}x{} kernel", name, pads.top,
                pads.left, pads.bottom, pads.right, kernel.height, kernel.width);
  }
  return call;
}

Tensor max_pool2d(const Tensor& x, Size2 kernel, const PoolOptions& options, const Output& output) {
  if (options.count_include_pad) refuse_call("max_pool2d: count_include_pad is for avg_pool2d");
  return apply_pool("max_pool2d", CallKind::MaxPool, x, kernel, options, output);
}

Tensor avg_pool2d(const Tensor& x, Size2 kernel, const PoolOptions& options, const Output& output) {
  if (options.dilation != Size2()) refuse_call("avg_pool2d: the dilation must be 1");
  return apply_pool("avg_pool2d", CallKind::AveragePool, x, kernel, options, output);
}

Tensor adaptive_avg_pool2d(const Tensor& x, Size2 size, const Output& output) {
  KernelFrame frame("adaptive_avg_pool2d", {x}, output);
  if (size.height < 1 || size.width < 1) {
    refuse_call("adaptive_avg_pool2d: the size is {}x{}, and must be at least 1x1", size.height,
                size.width);
  }
  const Tensor images = images_to_pool(frame.name(), x);
  frame.codes_of(x, "x");
  Tensor result = pooled_result(frame, x, size.height, size.width);
  if (result.numel() == 0) return result;
  frame.write_in_slices(as_images(frame.name(), result), [&](const Tensor& pooled) {
    add_adaptive_windows(frame, frame.unblocked(images), pooled);
  });
  return frame.run(result);
}

Tensor mean(const Tensor& x, const std::vector<int>& dims, bool keepdim, const Output& output) {
  if (dims.empty() || x.dim() == 0) refuse_call("mean: it takes one or more of x's dims");
  return apply_reduction(CallKind::Mean, x, wrap_dims("mean", dims, x.dim()), keepdim, output);
}

Tensor sum(const Tensor& x, const std::vector<int>& dims, bool keepdim, const Output& output) {
  std::vector<int> axes = wrap_dims("sum", dims, x.dim());
  if (axes.empty() || x.dim() == 0) {
    axes.resize(x.dim());
    std::iota(axes.begin(), axes.end(), 0);
  }
  Output wide = output;
  if (!output.type && !output.into) wide.type = DataType::Int32;
  return apply_reduction(CallKind::Sum, x, std::move(axes), keepdim,
                         with_product_scale(wide, x, std::nullopt));
}

}  // namespace npusim::driver
