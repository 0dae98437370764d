// The gradients of linear layers, convolutions and their activations.
#include <npusim/driver/training.h>

#include <cmath>
#include <utility>

#include "driver/kernels/layer_frame.h"
#include "driver/kernels/recipe.h"
#include "driver/kernels/tables.h"
#include "driver/lowering/call_shapes.h"
#include "driver/lowering/steps.h"
#include "driver/shapes/geometry.h"
#include "driver/shapes/refusal.h"
#include "driver/training/checks.h"

namespace npusim::driver::training {
namespace {

enum Gradient { kInput, kWeight, kBias };

Tensor rows_of(Recipe& recipe, const Tensor& tensor) {
  const std::span<const std::int64_t> shape = tensor.shape();
  return recipe.reshaped(tensor, {element_count(shape.first(shape.size() - 1)), shape.back()});
}

Tensor column_sums(Recipe& recipe, const Tensor& rows) {
  return recipe.fitted_step(
      {.kind = CallKind::Sum, .axes = {0}}, {rows}, recipe.affine(rows).scale,
      static_cast<double>(recipe.bound(rows)) * static_cast<double>(rows.size(0)));
}

// Each result is written while later ones still read the operands, so none may be another's place.
void check_outputs(std::string_view name, OutputMask mask, const LayerOutputs& outputs) {
  for (int i = 0; i < 3; ++i) {
    if (!outputs[i].into) continue;
    if (!mask[i]) refuse_call("{}: output {} has a place, but the mask leaves it out", name, i);
    for (int j = 0; j < i; ++j) {
      if (outputs[j].into && outputs[j].into->overlaps(*outputs[i].into)) {
        refuse_call("{}: the places of outputs {} and {} overlap", name, j, i);
      }
    }
  }
}

// The windows of a convolution as [groups, windows, taps and channels of a group].
Tensor window_rows(Recipe& recipe, const Tensor& images, const Call& conv, const Shape& output,
                   const Shape& weights) {
  const Padding& pads = conv.padding;
  const Tensor padded = recipe.moving_step({.kind = CallKind::Pad,
                                            .pad_before = {0, pads.top, pads.left, 0},
                                            .pad_after = {0, pads.bottom, pads.right, 0},
                                            .fill = recipe.affine(images).zero_point},
                                           {images});
  const Tensor windows =
      view_of(padded, lowering::windows_of(padded.geometry(), conv, output, weights));
  return recipe.reshaped(
      windows.permute({3, 0, 1, 2, 4, 5, 6}),
      {conv.groups, output[0] * output[1] * output[2], weights[1] * weights[2] * weights[3]});
}

// A convolution of the spread gradient with the weights turned round.
Tensor conv_input_gradient(Recipe& recipe, const Shape& input, const Tensor& grad,
                           const Tensor& weight, const ConvOptions& options) {
  const Shape& taps = weight.shape();
  const std::int64_t groups = options.groups;
  const Shape turned_shape = {input[3], taps[1], taps[2], taps[0] / groups};
  const std::int64_t terms = taps[1] * taps[2] * turned_shape[3];
  KernelFrame frame = recipe.frame({});
  const Tensor spread = spread_images(frame, grad, taps, options, input[1], input[2]);
  recipe.promise(spread, recipe.bound(grad));
  const Call conv = convolution_call({.dilation = options.dilation, .groups = options.groups});
  // As [group, input of the group, row, column, output of the group].
  const auto turned = [&](const Tensor& weights) {
    return with_reversed_taps(weights)
        .view({groups, turned_shape[3], taps[1], taps[2], taps[3]})
        .permute({0, 4, 2, 3, 1});
  };

  const bool per_channel = weight.quantizer() && weight.quantizer()->is_per_channel();
  const bool fits_mac_array = element_bytes(grad.dtype()) == 1 &&
                              element_bytes(weight.dtype()) == 1 && !per_channel && terms > 0 &&
                              terms * 255 * 255 <= INT32_MAX;
  if (fits_mac_array && !varies_in_graph(weight)) {
    Array values = turned(weight).download();
    values.shape = turned_shape;
    const Affine affine = recipe.affine(weight);
    Call encoded = conv;
    encoded.weights =
        Weights(std::move(values), Quantizer::per_tensor(affine.scale, affine.zero_point));
    return recipe.wide_step(encoded, {spread}, recipe.affine(grad).scale * affine.scale, INT32_MAX);
  }
  const Tensor plain = recipe.with_one_scale(weight);
  const Tensor dense = recipe.moving_step({.kind = CallKind::Copy}, {plain});
  const Tensor columns = recipe.reshaped(turned(dense), {groups, taps[3], terms}).transpose(1, 2);
  const Tensor sums =
      recipe.matmul(window_rows(recipe, spread, conv, input, turned_shape), columns);
  return recipe.reshaped(sums.transpose(0, 1), input);
}

// The gradient where the values lie beyond the limit, and 0 elsewhere.
Tensor masked_beyond(Recipe& recipe, const Tensor& grad, const Tensor& values,
                     Comparison comparison, std::int64_t limit_code, const Output& output) {
  const Affine affine = recipe.affine(values);
  const Tensor limit = recipe.constant({}, {limit_code - affine.zero_point}, affine.scale);
  const Tensor mask = recipe.step({.kind = CallKind::Compare, .comparison = comparison},
                                  {values, limit}, grad.dtype(), std::nullopt);
  KernelFrame frame = recipe.frame(output);
  frame.allow_in_place();
  Tensor result = frame.result(grad.shape());
  frame.add_final({.kind = CallKind::Mul, .bounds = {0, 1}}, {grad, mask}, result);
  return result;
}

Tensor through_clamp(const Tensor& grad, const Tensor& values, const Clamp& clamp) {
  Recipe recipe("mlp_backward", {grad, values});
  Tensor result = grad;
  for (const auto& [limit, comparison] :
       {std::pair(clamp.min, Comparison::Greater), std::pair(clamp.max, Comparison::Less)}) {
    if (std::isinf(limit)) continue;
    result = masked_beyond(recipe, result, values, comparison,
                           clamp_code(limit, values.dtype(), recipe.affine(values)), {});
  }
  recipe.run();
  return result;
}

}  // namespace

LayerGradients linear_backward(const Tensor& x, const Tensor& grad, const Tensor& weight,
                               OutputMask output_mask, const LayerOutputs& outputs) {
  Recipe recipe("linear_backward", {grad, x, weight});
  check_gradient_shape(recipe.name(), grad,
                       result_shape(recipe.name(), {.kind = CallKind::DynamicLinear}, {x, weight}));
  check_outputs(recipe.name(), output_mask, outputs);
  recipe.measure_inputs();
  const Tensor rows = rows_of(recipe, grad);
  LayerGradients gradients;
  if (output_mask[kInput]) {
    const Tensor sums = recipe.matmul(rows, recipe.with_one_scale(weight));
    gradients.input = recipe.deliver(sums.view(x.shape()), outputs[kInput]);
  }
  if (output_mask[kWeight]) {
    gradients.weight =
        recipe.deliver(recipe.matmul(rows.t(), rows_of(recipe, x)), outputs[kWeight]);
  }
  if (output_mask[kBias])
    gradients.bias = recipe.deliver(column_sums(recipe, rows), outputs[kBias]);
  recipe.run();
  return gradients;
}

LayerGradients conv2d_backward(const Tensor& x, const Tensor& grad, const Tensor& weight,
                               const ConvOptions& options, OutputMask output_mask,
                               const LayerOutputs& outputs) {
  Recipe recipe("conv2d_backward", {grad, x, weight});
  const Tensor images = as_images(recipe.name(), x);
  const Call conv = convolution_call(options);
  const Shape output = result_shape(recipe.name(), conv, {images, weight});
  check_gradient_shape(recipe.name(), grad, Shape(output.end() - x.dim(), output.end()));
  check_outputs(recipe.name(), output_mask, outputs);
  recipe.measure_inputs();
  LayerGradients gradients;
  if (output_mask[kInput]) {
    const Tensor sums = conv_input_gradient(recipe, images.shape(), as_images(recipe.name(), grad),
                                            weight, options);
    gradients.input = recipe.deliver(sums.view(x.shape()), outputs[kInput]);
  }
  const Tensor rows = rows_of(recipe, grad);
  if (output_mask[kWeight]) {
    const Tensor by_group =
        rows.view({rows.size(0), conv.groups, rows.size(1) / conv.groups}).permute({1, 2, 0});
    const Tensor sums =
        recipe.matmul(by_group, window_rows(recipe, images, conv, output, weight.shape()));
    gradients.weight = recipe.deliver(sums.view(weight.shape()), outputs[kWeight]);
  }
  if (output_mask[kBias])
    gradients.bias = recipe.deliver(column_sums(recipe, rows), outputs[kBias]);
  recipe.run();
  return gradients;
}

std::vector<LayerGradients> mlp_backward(const Mlp& mlp, const Tensor& x,
                                         const std::vector<Tensor>& activations,
                                         const Tensor& grad) {
  const std::vector<Mlp::Layer>& layers = mlp.layers();
  if (activations.size() != layers.size()) {
    refuse_call("mlp_backward: there are {} activations for {} layers", activations.size(),
                layers.size());
  }
  for (std::size_t i = 0; i < layers.size(); ++i) {
    if (layers[i].output.table)
      refuse_call("mlp_backward: layer {} has a table, whose slope is unknown", i);
    const Shape shape =
        result_shape("mlp_backward", {.kind = CallKind::Linear, .weights = layers[i].weights},
                     {i == 0 ? x : activations[i - 1]});
    if (activations[i].shape() != shape) {
      refuse_call("mlp_backward: layer {} gives shape {}, but its activation has {}", i,
                  shape_string(shape), shape_string(activations[i].shape()));
    }
  }
  check_gradient_shape("mlp_backward", grad, activations.back().shape());

  std::vector<LayerGradients> gradients(layers.size());
  for (std::size_t i = layers.size(); i-- > 0;) {
    const Weights& weights = layers[i].weights;
    const Tensor& from_above = i + 1 == layers.size() ? grad : *gradients[i + 1].input;
    gradients[i] =
        linear_backward(i == 0 ? x : activations[i - 1],
                        through_clamp(from_above, activations[i], layers[i].output.clamp),
                        x.context().upload(weights.values(), weights.quantizer()));
  }
  return gradients;
}

Tensor relu_backward(const Tensor& grad, const Tensor& output, const Output& result) {
  Recipe recipe("relu_backward", {grad, output});
  check_gradient_shape(recipe.name(), grad, output.shape());
  Tensor masked = masked_beyond(recipe, grad, output, Comparison::Greater,
                                recipe.affine(output).zero_point, result);
  recipe.run();
  return masked;
}

}  // namespace npusim::driver::training
