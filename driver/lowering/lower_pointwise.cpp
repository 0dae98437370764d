// The calls in which each output depends on one element of each input.
#include <algorithm>
#include <cmath>

#include "driver/codegen/multiplier.h"
#include "driver/lowering/fixed_point.h"
#include "driver/shapes/geometry.h"
#include "driver/shapes/refusal.h"

namespace npusim::driver::lowering {
namespace {

void requantize(const Target& target, const Call& call, Affine from, const Operand& input,
                const Operand& output) {
  if (uses_int32({&input, 1}, output)) return wide_requantize(target, call, from, input, output);
  Task task = task_for_call(call, OpKind::AveragePool, output.type);
  task.operation.ifm.zero_point = from.zero_point;
  task.operation.ofm_scale = requantization_scale(double{from.scale} / call.output.scale);
  task.operation.rounding = call.rounding;
  pointwise(target, std::move(task), output, {input});
}

// sign * factor times the input's part on one side of zero, as int16.
Operand scaled_side(const Target& target, const Operand& input, int zero_point, OpKind side,
                    int sign, float factor) {
  Task clip = plain_task(side);
  clip.operation.ifm.zero_point = zero_point;
  clip.operation.ifm2_scalar = 0;
  const Operand clipped = target.temporary(DataType::Int16, input.shape());
  pointwise(target, std::move(clip), clipped, {input});

  Task multiply = plain_task(OpKind::Mul);
  multiply.operation.ifm2_scalar = sign;
  multiply.operation.ofm_scale = requantization_scale(factor);
  Operand scaled = target.temporary(DataType::Int16, input.shape());
  pointwise(target, std::move(multiply), scaled, {clipped});
  return scaled;
}

// Both operands go to units of 2 * the larger scale / 2^L. For the one with the larger scale that
// is the hardware's fixed shift; the other is rescaled.
void set_sum_scales(KernelOperation& op, const Call& call, DataType input_type) {
  const int left_shift = input_type == DataType::Int16 ? 15 : 20;
  const double a = call.inputs[0].scale;
  const double b = call.inputs[1].scale;
  const double twice_larger = 2 * std::max(a, b);
  op.operand_scaling.mode = a < b ? OperandScaling::Mode::RescaleA : OperandScaling::Mode::RescaleB;
  op.operand_scaling.a = requantization_scale(std::min(a, b) / twice_larger);
  op.operand_scaling.a.shift -= left_shift;
  op.ofm_scale = requantization_scale(std::ldexp(twice_larger, -left_shift) / call.output.scale);
}

OpKind binary_op_kind(CallKind kind) {
  switch (kind) {
    case CallKind::Add:
      return OpKind::Add;
    case CallKind::Sub:
      return OpKind::Sub;
    case CallKind::Mul:
      return OpKind::Mul;
    case CallKind::Min:
      return OpKind::Min;
    default:
      return OpKind::Max;
  }
}

}  // namespace

void lower_requantize(const Target& target, const Call& call, Inputs inputs,
                      const Operand& output) {
  requantize(target, call, call.inputs[0], inputs[0], output);
}

// The hardware's functions take units of 1/12288, which TFLite reaches with a 15-bit multiplier.
void lower_s_curve(const Target& target, const Call& call, Inputs inputs, const Operand& output) {
  const Operand& input = inputs[0];
  if (input.type != DataType::Int16 || output.type != DataType::Int16 || !call.table.empty()) {
    refuse_call("the NPU's tanh and sigmoid take int16 and no table");
  }
  double multiplier = call.inputs[0].scale * 12288.0;
  if (multiplier > INT16_MAX) {
    refuse_call("the input's scale {} exceeds the limit of 2.666", call.inputs[0].scale);
  }
  int shift = 0;
  for (; multiplier <= INT16_MAX / 2.0 && shift <= 30; ++shift) multiplier *= 2;
  Task task = task_for_call(call, OpKind::AveragePool, output.type);
  task.operation.ofm_scale = {static_cast<std::uint32_t>(multiplier), shift};
  task.operation.rounding = Rounding::Natural;
  task.operation.activation.function =
      call.kind == CallKind::Tanh ? Activation::Function::Tanh : Activation::Function::Sigmoid;
  pointwise(target, std::move(task), output, {input});
}

// LRELU scales negative values only, and by a positive factor. Otherwise the two sides are summed.
void lower_leaky_relu(const Target& target, const Call& call, Inputs inputs,
                      const Operand& output) {
  const Operand& input = inputs[0];
  const Affine in = call.inputs[0];
  const float below = in.scale * std::abs(call.alpha) / call.output.scale;
  if (in.scale == call.output.scale && call.alpha >= 0) {
    Task task = task_for_call(call, OpKind::LeakyRelu, output.type);
    task.operation.ofm_scale = requantization_scale(below);
    return pointwise(target, std::move(task), output, {input});
  }
  Operand positive =
      scaled_side(target, input, in.zero_point, OpKind::Max, 1, in.scale / call.output.scale);
  Operand negative =
      scaled_side(target, input, in.zero_point, OpKind::Min, call.alpha < 0 ? -1 : 1, below);
  Task sum = task_for_call(call, OpKind::Add, output.type);
  sum.operation.ifm.zero_point = sum.operation.ifm2.zero_point = 0;
  pointwise(target, std::move(sum), output, {std::move(positive), std::move(negative)});
}

void lower_binary(const Target& target, const Call& call, Inputs inputs, const Operand& output) {
  if (uses_int32(inputs, output) || inputs[0].type != inputs[1].type) {
    return wide_binary(target, call, inputs, output);
  }
  Task task = task_for_call(call, binary_op_kind(call.kind), output.type);
  KernelOperation& op = task.operation;
  if (op.kind == OpKind::Mul) {
    op.ofm_scale =
        requantization_scale(call.inputs[0].scale * call.inputs[1].scale / call.output.scale);
  } else if (op.kind == OpKind::Add || op.kind == OpKind::Sub) {
    set_sum_scales(op, call, inputs[0].type);
  } else {
    op.ifm.zero_point = op.ifm2.zero_point = op.ofm.zero_point = 0;
  }
  pointwise(target, std::move(task), output, {inputs[0], inputs[1]});
}

void lower_concat(const Target& target, const Call& call, Inputs inputs, const Operand& output) {
  const int axis = call.axes.at(0);
  const bool changes_codes = limits_codes(call, output.type) || !call.table.empty();
  target.write_through(output, !output.geometry.blocking, [&](const Operand& whole) {
    std::int64_t start = 0;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const std::int64_t count = inputs[i].shape()[axis];
      const Operand part = viewed(whole, sliced(whole.geometry, axis, start, count));
      if (changes_codes || call.inputs[i] != call.output || inputs[i].type != output.type) {
        requantize(target, call, call.inputs[i], inputs[i], part);
      } else {
        copy(target, part, inputs[i]);
      }
      start += count;
    }
  });
}

}  // namespace npusim::driver::lowering
