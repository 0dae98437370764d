#include "model/u85/native_form.h"

#include <algorithm>
#include <utility>

#include "model/core/operand_scales.h"
#include "model/u85/hardware.h"

namespace npusim::u85 {
namespace {

// The registers have 31 bits. Halving an even multiplier changes no result, if the bit at which
// Double first rounds moves with it.
void shorten(Scale& scale, int& double_rounding_offset) {
  if (scale.multiplier >> 31 == 0 || scale.multiplier % 2 != 0 || scale.shift == 0) return;
  scale = {scale.multiplier / 2, scale.shift - 1};
  ++double_rounding_offset;
}

void restate_elementwise(KernelOperation& op) {
  OperandScaling scaling = {.mode = OperandScaling::Mode::Each};
  switch (op.kind) {
    case OpKind::Add:
    case OpKind::Sub:
      scaling.each = scales_of_sum(op);
      break;
    case OpKind::LeakyRelu:
      scaling.each[1] = {op.ofm_scale.value_or(Scale{}), op.rounding};
      op.ofm_scale.reset();
      break;
    case OpKind::Min:
    case OpKind::Max:
    case OpKind::Clz:
    case OpKind::Shr:
    case OpKind::Shl:
      op.ofm_scale.reset();
      break;
    default:
      break;
  }
  for (InputScale& input : scaling.each) shorten(input.scale, input.double_rounding_offset);
  op.operand_scaling = scaling;
  op.ifm.shape = op.ofm.shape;
}

void restate_operands(KernelOperation& op) {
  if (op.operand_scaling.mode != OperandScaling::Mode::Each) restate_elementwise(op);
  if (std::exchange(op.swap_operands, false) && is_binary(op.kind)) {
    std::swap(op.ifm, op.ifm2);
    std::swap(op.ifm_scalar, op.ifm2_scalar);
  }
  if (op.ifm_scalar) op.ifm.storage = MapStorage::None;
  if (op.ifm2_scalar) op.ifm2.storage = MapStorage::None;
  op.ofm_scale = op.ofm_scale.value_or(Scale{});
  if (op.kind == OpKind::Mul && element_bytes(op.ifm.type) == 4) op.ofm_scale->multiplier = 1;
}

void restate_scaling(KernelOperation& op) {
  if (has_weights(op.kind) && !op.ofm_scale) return;
  const bool divides = op.kind == OpKind::AveragePool && op.window.padded();
  op.scaling = divides ? Scaling::TapCount : Scaling::Global;
  if (op.kind == OpKind::AveragePool && !divides) op.kind = OpKind::SumPool;
  if (op.kind == OpKind::MaxPool || divides) op.ofm_scale.reset();
  if (!divides) op.ofm_scale = op.ofm_scale.value_or(Scale{});
}

// Only a table has a range of its own, and only one for bytes may be unsigned.
void restate_range(KernelOperation& op) {
  Activation& activation = op.activation;
  const DataType range = *activation.range;
  const auto narrowed = [&](int bound) {
    return static_cast<int>(std::clamp<std::int64_t>(bound, min_value(range), max_value(range)));
  };
  activation.min = narrowed(activation.min);
  activation.max = narrowed(activation.max);
  if (op.uses_table()) {
    if (range != DataType::UInt8 || element_bytes(op.ofm.type) == 1) return;
    activation.range = DataType::Int8;
    for (int* code : {&activation.min, &activation.max, &op.ofm.zero_point}) *code -= 128;
  } else if (activation.min >= min_value(op.ofm.type) && activation.max <= max_value(op.ofm.type)) {
    activation.range.reset();
    if (activation.overflow == Activation::Overflow::Saturate && element_bytes(op.ofm.type) >= 4) {
      activation.overflow = Activation::Overflow::Clamp;
    }
  }
}

}  // namespace

KernelOperation native_form(const NpuConfig& config, KernelOperation op) {
  if (is_elementwise(op.kind)) {
    restate_operands(op);
  } else if (op.scaling == Scaling::Usual && op.ofm.storage != MapStorage::None) {
    restate_scaling(op);
  }
  if (op.kind == OpKind::NoPool) op.ifm.storage = MapStorage::None;
  if (op.ofm_scale) shorten(*op.ofm_scale, op.double_rounding_offset);
  if (op.activation.range) restate_range(op);
  if (op.accumulator_bits == 40) op.accumulator_bits = 48;
  op.micro_block = micro_block_of(config, op);
  op.shram = {};
  return op;
}

}  // namespace npusim::u85
