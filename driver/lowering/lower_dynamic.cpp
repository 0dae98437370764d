// Layers whose weights are operands. The weight port takes only streams that the host has encoded,
// so these multiply and sum elementwise. With 8-bit weights they give the bits that CONV gives.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "driver/codegen/multiplier.h"
#include "driver/lowering/filter_cache.h"
#include "driver/lowering/fixed_point.h"
#include "driver/shapes/geometry.h"
#include "driver/shapes/refusal.h"

namespace npusim::driver::lowering {
namespace {

Quantizer quantizer_of_weights(const Call& call, std::int64_t outputs) {
  Quantizer quantizer = call.weight_quantizer.value_or(
      Quantizer::per_tensor(call.inputs.at(1).scale, call.inputs.at(1).zero_point));
  if (quantizer.is_per_channel() && std::ssize(quantizer.scales()) != outputs) {
    refuse_call("the weights have {} scales for {} outputs", quantizer.scales().size(), outputs);
  }
  return quantizer;
}

// As [groups, outputs of a group, terms], without their zero points.
Wide weight_rows(Workspace& space, const Operand& weights, const Quantizer& quantizer, int groups) {
  const std::int64_t outputs = weights.shape()[0];
  const Shape shape = {groups, outputs / groups, element_count(weights.shape()) / outputs};
  const std::vector<int>& zero_points = quantizer.zero_points();
  if (std::ranges::count(zero_points, zero_points[0]) == std::ssize(zero_points)) {
    return space.load(weights, zero_points[0]).reshape(shape);
  }
  const std::vector<std::int64_t> each(zero_points.begin(), zero_points.end());
  const Wide codes = space.load(weights).reshape(shape);
  return codes - space.constant(DataType::Int32, {shape[0], shape[1], 1}, each);
}

// `rows` is [..., groups, 1, terms].
void apply_layer(const Wide& rows, int groups, const Call& call, Inputs inputs,
                 const Operand& output) {
  Workspace& space = *rows.space;
  if (inputs[0].type == DataType::Int32 || inputs[1].type == DataType::Int32) {
    refuse_call("the input and the weights must be int8, uint8 or int16, not int32");
  }
  const std::int64_t outputs = output.shape().back();
  const Quantizer quantizer = quantizer_of_weights(call, outputs);
  const std::vector<float>& scales = quantizer.scales();
  const float input_scale = call.inputs[0].scale;
  const bool like_conv = element_bytes(inputs[1].type) == 1;

  // The scales of this part count in units of the input's times the weights'.
  const double unit =
      like_conv ? 1 : working_unit(call, output) / (input_scale * std::ranges::max(scales));
  const Real sums = dot({rows}, {weight_rows(space, inputs[1], quantizer, groups)}, unit);
  Wide codes = sums.codes.reshape(output.shape());
  if (inputs.size() == 3) codes = codes + in_units({space.load(inputs[2])}, sums.scale);

  const FilterUse use = {call.kind == CallKind::DynamicConv ? CallKind::Conv : CallKind::Linear,
                         inputs[0].type, output.type, input_scale, call.output.scale};
  const Rounding rounding =
      like_conv && use.input_type == DataType::Int16 ? Rounding::Natural : Rounding::Double;
  const auto scale_of_channel = [&](std::int64_t channel) {
    if (like_conv) return scale_for_channel(use, quantizer, channel);
    return requantization_scale(sums.scale * (input_scale * scales[channel]) / call.output.scale);
  };
  if (scales.size() == 1) return store(codes, scale_of_channel(0), rounding, call, output);
  const int last = rank_of(output.shape()) - 1;
  for (std::int64_t channel = 0; channel < outputs; ++channel) {
    store(codes.viewed(selected(codes.operand.geometry, last, channel)), scale_of_channel(channel),
          rounding, call, viewed(output, selected(output.geometry, last, channel)));
  }
}

}  // namespace

Scale scale_for_channel(const FilterUse& use, const Quantizer& weights, std::int64_t channel) {
  const float scale = weights.scales()[weights.scales().size() == 1 ? 0 : channel];
  // TFLite multiplies the two scales in float for some operators, and in double for the rest.
  const bool in_float = use.output_type == DataType::Int32 ||
                        (use.kind == CallKind::Linear ? weights.scales().size() == 1
                                                      : use.input_type == DataType::UInt8);
  const double unit = in_float ? double{use.input_scale * scale} : double{use.input_scale} * scale;
  return use.input_type == DataType::Int16 ? narrow_scale(unit / use.output_scale)
                                           : requantization_scale(unit / use.output_scale);
}

void lower_dynamic_linear(const Target& target, const Call& call, Inputs inputs,
                          const Operand& output) {
  Workspace space(target);
  const Wide x = space.load(inputs[0], call.inputs[0].zero_point);
  apply_layer(x.unsqueeze(-2).unsqueeze(-2), 1, call, inputs, output);
}

// Each window is copied into a row.
void lower_dynamic_conv(const Target& target, const Call& call, Inputs inputs,
                        const Operand& output) {
  Workspace space(target);
  const Shape& taps = inputs[1].shape();
  const Shape& out = output.shape();
  const Padding& pads = call.padding;
  Operand images = inputs[0];
  if (pads != Padding() || images.geometry.blocking) {
    Shape shape = images.shape();
    shape[1] += std::int64_t{pads.top} + pads.bottom;
    shape[2] += std::int64_t{pads.left} + pads.right;
    images = target.temporary(images.type, shape);
    pad(target, images, inputs[0], {0, pads.top, pads.left, 0}, call.inputs[0].zero_point);
  }
  const Wide windows = space.load(images, call.inputs[0].zero_point)
                           .viewed(windows_of(images.geometry, call, out, taps));
  const Shape rows = {out[0] * out[1] * out[2], call.groups, 1, taps[1] * taps[2] * taps[3]};
  apply_layer(windows.reshape(rows), call.groups, call, inputs, output);
}

Geometry windows_of(const Geometry& images, const Call& call, const Shape& output,
                    const Shape& weights) {
  const Shape& steps = images.strides;
  return {{output[0], output[1], output[2], call.groups, weights[1], weights[2], weights[3]},
          {steps[0], checked_product(steps[1], call.stride.height),
           checked_product(steps[2], call.stride.width), steps[3] * weights[3],
           checked_product(steps[1], call.dilation.height),
           checked_product(steps[2], call.dilation.width), steps[3]},
          images.offset};
}

// CONV neither clamps an int32 result nor adds a zero point to it, and families differ where it
// overflows. So it runs only where no sum can, and the layer is otherwise computed elementwise.
void wide_layer(const Target& target, const Call& call, const Operand& input, const Operand& output,
                void (*with_conv)(const Target&, const Call&, const Operand&, const Operand&)) {
  if (!call.table.empty()) refuse_call("an int32 result cannot go through a table");
  Workspace space(target);
  const auto reach = static_cast<double>(largest_step(input.type, call.inputs[0]));
  const Filter filter = FilterCache::filters(call, input.type, output.type, 1).front();
  const std::int64_t terms = filter.taps().elements();
  double largest = 0;
  for (std::size_t channel = 0; channel < filter.channels().size(); ++channel) {
    const auto& [bias, scale] = filter.channels()[channel];
    double sum = std::abs(static_cast<double>(bias));
    for (const int weight : filter.weights().subspan(channel * terms, terms)) {
      sum += reach * std::abs(weight);
    }
    largest = std::max({largest, sum, std::ldexp(sum * scale.multiplier, -scale.shift) + 1});
  }
  if (largest <= INT32_MAX) {
    if (call.output.zero_point == 0 && !limits_codes(call, output.type)) {
      return with_conv(target, call, input, output);
    }
    const auto most = static_cast<std::int64_t>(largest);
    const Wide sums = space.temporary(output.shape(), -most, most);
    with_conv(target, call, input, sums.operand);
    return store({sums, call.output.scale}, call, output);
  }

  const Weights& weights = *call.weights;
  if (!std::ranges::all_of(weights.bias(), [](std::int64_t b) { return std::in_range<int>(b); })) {
    refuse_call("the bias of an int32 result must fit int32");
  }
  const Array& values = weights.values();
  const std::vector<Operand> operands = {
      input, space.constant(values.type, values.shape, values.integers()).operand,
      space.constant(DataType::Int32, {values.shape[0]}, weights.bias()).operand};
  Call dynamic = call;
  dynamic.kind = call.kind == CallKind::Conv ? CallKind::DynamicConv : CallKind::DynamicLinear;
  dynamic.inputs.resize(3);
  dynamic.weight_quantizer = weights.quantizer();
  (call.kind == CallKind::Conv ? lower_dynamic_conv : lower_dynamic_linear)(target, dynamic,
                                                                            operands, output);
}

}  // namespace npusim::driver::lowering
