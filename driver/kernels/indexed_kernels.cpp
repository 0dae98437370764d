// Gather, and the resizes that are made of it.
#include <algorithm>
#include <utility>

#include "driver/kernels/recipe.h"
#include "driver/shapes/geometry.h"
#include "driver/shapes/refusal.h"

namespace npusim::driver {
namespace {

// Where an output lies among the inputs, in PyTorch's conventions.
struct Position {
  std::int64_t numerator;
  std::int64_t denominator;
};

Position position_of(std::int64_t index, std::int64_t inputs, std::int64_t outputs,
                     const ResizeOptions& options) {
  if (options.mode == ResizeMode::Nearest) return {index * inputs, outputs};
  if (options.align_corners) return {index * (inputs - 1), std::max<std::int64_t>(outputs - 1, 1)};
  const std::int64_t centre = (2 * index + 1) * inputs;
  if (options.mode == ResizeMode::NearestExact) return {centre, 2 * outputs};
  return {std::max<std::int64_t>(centre - outputs, 0), 2 * outputs};
}

Tensor resized_along(Recipe& recipe, const Tensor& x, int axis, std::int64_t outputs,
                     const ResizeOptions& options) {
  const std::int64_t inputs = x.size(axis);
  Shape before(outputs);
  Shape after(outputs);
  std::vector<double> near(outputs);
  std::vector<double> far(outputs);
  for (std::int64_t i = 0; i < outputs; ++i) {
    const auto [numerator, denominator] = position_of(i, inputs, outputs, options);
    before[i] = numerator / denominator;
    after[i] = std::min(before[i] + 1, inputs - 1);
    far[i] = static_cast<double>(numerator % denominator) / static_cast<double>(denominator);
    near[i] = 1 - far[i];
  }
  Tensor first = recipe.gathered(x, axis, std::move(before));
  if (options.mode != ResizeMode::Bilinear) return first;
  Shape shape(x.dim() - axis, 1);
  shape[0] = outputs;
  const Tensor a = recipe.weighted(first, shape, near, 1);
  const Tensor b = recipe.weighted(recipe.gathered(x, axis, std::move(after)), shape, far, 1);
  return recipe.wide_step({.kind = CallKind::Add}, {a, b}, recipe.affine(a).scale,
                          recipe.bound(a) + 1);
}

}  // namespace

void add_gather(KernelFrame& frame, const Tensor& x, int axis, const Tensor& indices,
                const Tensor& destination) {
  if (indices.dtype() == DataType::Bool) {
    refuse_call("{}: the indices must be integers, not bool", frame.name());
  }
  Call call = {.kind = CallKind::Gather, .axes = {axis}};
  std::vector<Tensor> inputs = {x};
  if (varies_in_graph(indices)) {
    call.fill = frame.affine_of(x.quantizer(), "x").zero_point;
    inputs.push_back(indices.with_quantizer(std::nullopt));
  } else {
    call.sources = indices.download().integers();
  }
  frame.shape_of(call, inputs);
  frame.batch().add(std::move(call), std::move(inputs), destination);
}

Tensor gather(const Tensor& x, const Tensor& indices, int dim, const Output& output) {
  if (x.dim() == 0) refuse_call("gather: x must have a dim");
  Recipe recipe("gather", {x, indices});
  KernelFrame frame = recipe.frame(output);
  const int axis = wrap_dim("gather", dim, x.dim());
  Shape flat = x.shape();
  flat[axis] = indices.numel();
  Shape shape = x.shape();
  shape.insert(shape.erase(shape.begin() + axis), indices.shape().begin(), indices.shape().end());
  Tensor result = frame.result(shape);

  const bool directly = !output.into && frame.matches_output(x) && !frame.has_clamp_or_table();
  const Tensor picked = directly ? result : frame.temporary(shape, x.dtype(), x.quantizer());
  const bool needs_row = varies_in_graph(indices) && indices.dim() != 1;
  add_gather(frame, x, axis, needs_row ? indices.contiguous().view({indices.numel()}) : indices,
             picked.view(flat));
  if (!directly) frame.move(picked, result);
  recipe.run();
  return result;
}

Tensor resize(const Tensor& x, Size2 size, const ResizeOptions& options, const Output& output) {
  const Tensor images = as_images("resize", x);
  if (std::min<std::int64_t>({size.height, size.width, images.size(1), images.size(2)}) < 1 ||
      std::max<std::int64_t>({size.height, size.width, images.size(1), images.size(2)}) >
          kMaxExtent) {
    refuse_call("resize: heights and widths must be 1 to {}, but x is {} and the size {}x{}",
                kMaxExtent, shape_string(x.shape()), size.height, size.width);
  }
  if (options.align_corners && options.mode != ResizeMode::Bilinear) {
    refuse_call("resize: align_corners is for the bilinear mode");
  }
  Recipe recipe("resize", {x});
  if (options.mode == ResizeMode::Bilinear) recipe.measure_inputs();
  const Tensor rows = resized_along(recipe, x, x.dim() - 3, size.height, options);
  Tensor result = resized_along(recipe, rows, x.dim() - 2, size.width, options);
  const KernelFrame frame = recipe.frame(output);
  if (output.into || !frame.matches_output(result) || frame.has_clamp_or_table()) {
    result = recipe.final_step({.kind = CallKind::Requantize}, {result}, output);
  } else {
    result = result.with_quantizer(frame.output_quantizer());
  }
  recipe.run();
  return result;
}

}  // namespace npusim::driver
