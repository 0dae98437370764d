#include "driver/kernels/task_checks.h"

#include <cstdint>

#include "driver/codegen/pieces.h"
#include "driver/shapes/refusal.h"

namespace npusim::driver {
namespace {

bool is_code_of(int value, DataType type) {
  return value >= min_value(type) && value <= max_value(type);
}

void check_code(std::string_view what, int value, DataType type) {
  if (is_code_of(value, type)) return;
  refuse_call("add: {} is {}, outside {}'s range {} to {}", what, value, to_string(type),
              min_value(type), max_value(type));
}

void refuse_ignored(const KernelOperation& op, bool is_set, std::string_view setting) {
  if (is_set) refuse_call("add: this {} would ignore {}", to_string(op.kind), setting);
}

void check_output_scale(const KernelOperation& op) {
  const Scale scale = op.ofm_scale.value_or(Scale());
  // A scale of exactly 1 changes nothing, however it is written.
  const bool is_one =
      scale.shift >= 0 && scale.shift < 32 && scale.multiplier == std::uint32_t{1} << scale.shift;
  if (op.kind == OpKind::Mul && element_bytes(op.ifm.type) == 4) {
    refuse_ignored(op, scale.multiplier != 1,
                   "ofm_scale's multiplier, as its inputs have 32 bits; give (1, shift)");
  } else if (op.kind == OpKind::AveragePool) {
    refuse_ignored(op, op.window.padded() && !is_one,
                   "ofm_scale, as a padded average divides by itself");
  } else {
    const bool scales = op.kind == OpKind::Mul || op.kind == OpKind::Add ||
                        op.kind == OpKind::Sub || op.kind == OpKind::ReduceSum ||
                        op.kind == OpKind::Abs || op.kind == OpKind::LeakyRelu ||
                        op.kind >= OpKind::MatMul;
    refuse_ignored(op, !scales && !is_one, "ofm_scale");
  }
}

void check_operand_scaling(const KernelOperation& op) {
  const OperandScaling& scaling = op.operand_scaling;
  if (scaling.mode == OperandScaling::Mode::Each && is_elementwise(op.kind)) return;
  if (op.kind != OpKind::Add && op.kind != OpKind::Sub) {
    return refuse_ignored(op, scaling != OperandScaling(), "operand_scaling");
  }
  if (scaling.mode != OperandScaling::Mode::Multiply) {
    return refuse_ignored(op, scaling.b != 1, "operand_scaling.b, which is for the mode multiply");
  }
  refuse_ignored(op, scaling.a.multiplier > UINT16_MAX || scaling.a.shift != 0,
                 "the shift and the high bits of operand_scaling.a; the mode multiply has 16 bits");
}

void check_clamp(const KernelOperation& op) {
  const Activation& activation = op.activation;
  const DataType range = op.output_range();
  if (element_bytes(range) >= 4 && activation.overflow == Activation::Overflow::Saturate) {
    const bool is_open = (activation.min == Activation().min || activation.min == INT32_MIN) &&
                         (activation.max == Activation().max || activation.max == INT32_MAX ||
                          activation.max == INT16_MAX);
    refuse_ignored(op, op.ofm.zero_point != 0, "the OFM's zero point, as its output has 32 bits");
    return refuse_ignored(op, !is_open, "the clamp, as its output has 32 bits");
  }
  if (activation.min > activation.max || activation.min > max_value(range) ||
      activation.max < min_value(range)) {
    refuse_call("add: the clamp from {} to {} holds no value of {}", activation.min, activation.max,
                to_string(range));
  }
}

}  // namespace

void refuse_lost_settings(const KernelOperation& op) {
  check_code("the IFM's zero point", op.ifm.zero_point, op.ifm.type);
  if (!is_code_of(op.ofm.zero_point, op.output_range())) {
    check_code("the OFM's zero point", op.ofm.zero_point, op.ofm.type);
  }
  if (is_binary(op.kind)) {
    check_code("the IFM2's zero point", op.ifm2.zero_point, op.ifm2.type);
    if (op.ifm2_scalar) check_code("ifm2_scalar", *op.ifm2_scalar, op.ifm2.type);
  } else {
    refuse_ignored(op, op.ifm2_scalar.has_value(), "ifm2_scalar");
    refuse_ignored(op, op.swap_operands, "swap_operands");
  }
  if (is_elementwise(op.kind)) {
    refuse_ignored(op, op.window != Window(), "the window");
    refuse_ignored(op, op.accumulator_bits != KernelOperation().accumulator_bits,
                   "accumulator_bits");
  }
  check_output_scale(op);
  check_operand_scaling(op);
  check_clamp(op);
}

void check_ifm_extent(const KernelOperation& op, bool whole) {
  const FeatureMap& ifm = op.ifm;
  const Shape3 read = task_ifm_shape(op);
  // A stride of 0 repeats one row or column as often as is needed.
  const bool too_small = (read.height > ifm.shape.height && ifm.stride_y != 0) ||
                         (read.width > ifm.shape.width && ifm.stride_x != 0) ||
                         read.depth > ifm.shape.depth;
  // Rows after the last window are left over in any framework.
  const bool too_large = ifm.shape.height - read.height >= op.window.stride_y ||
                         ifm.shape.width - read.width >= op.window.stride_x ||
                         ifm.shape.depth > read.depth;
  if (!too_small && !(whole && too_large)) return;
  refuse_call("add: this {} reads {}x{}x{} for its OFM of {}x{}x{}, but its IFM is {}x{}x{}",
              to_string(op.kind), read.height, read.width, read.depth, op.ofm.shape.height,
              op.ofm.shape.width, op.ofm.shape.depth, ifm.shape.height, ifm.shape.width,
              ifm.shape.depth);
}

}  // namespace npusim::driver
