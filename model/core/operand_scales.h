#pragma once

#include <npusim/model/operation.h>

#include <array>
#include <utility>

namespace npusim {

// The headroom that a U55's ADD and SUB give their operands when they rescale one of them.
constexpr int operand_headroom_bits(DataType type) { return element_bytes(type) == 1 ? 20 : 15; }

// A shift's count must be below this.
inline int shifted_bits(const KernelOperation& op) {
  return op.operand_scaling.mode == OperandScaling::Mode::Each ? 8 * element_bytes(op.ifm.type)
                                                               : 32;
}

// What a U55's ADD or SUB does to A and to B.
inline std::array<InputScale, 2> scales_of_sum(const KernelOperation& op) {
  const OperandScaling& given = op.operand_scaling;
  if (given.mode == OperandScaling::Mode::Multiply) {
    return {InputScale{{given.a.multiplier, 0}}, InputScale{{given.b, 0}}};
  }
  const int headroom = operand_headroom_bits(op.ifm.type);
  const InputScale rescaled = {given.a, given.rounding, headroom};
  const InputScale shifted = {{1U << (headroom - 1), 0}};
  if (given.mode == OperandScaling::Mode::RescaleA) return {rescaled, shifted};
  return {shifted, rescaled};
}

// The scales of the IFM and IFM2, whichever rule the operation states them by.
inline std::array<InputScale, 2> operand_scales(const KernelOperation& op) {
  const OperandScaling& given = op.operand_scaling;
  if (given.mode == OperandScaling::Mode::Each) return given.each;
  if (op.kind != OpKind::Add && op.kind != OpKind::Sub) return {};
  std::array<InputScale, 2> scales = scales_of_sum(op);
  if (op.swap_operands) std::swap(scales[0], scales[1]);
  return scales;
}

}  // namespace npusim
