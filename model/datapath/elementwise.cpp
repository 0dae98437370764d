// The ten elementwise operators: from gathered tiles to accumulators.
#include <bit>
#include <cstdlib>

#include "model/base/unaligned.h"
#include "model/datapath/plan.h"

namespace npusim {
namespace {

// Calls compute(a, b) for each element, with the zero points off and the operands in order.
template <typename Compute>
void for_each_pair(const KernelPlan& plan, Block& block, const Compute& compute) {
  struct Operand {
    const std::uint8_t* bytes;
    TileCoding coding;
  };
  Operand a{block.input.data(), plan.coding};
  Operand b = is_binary(plan.op.kind) ? Operand{block.input2.data(), plan.coding2} : a;
  if (plan.op.swap_operands) std::swap(a, b);
  const int size = element_bytes(plan.coding.type);
  const bool shifts = plan.op.kind == OpKind::Shr || plan.op.kind == OpKind::Shl;
  auto* const results = block.accumulators.data<std::int64_t>();
  BrickLayout(block.box).for_each([&](std::int64_t i, int y, int x, int c) {
    const std::int64_t second = load_integer(b.bytes + i * size, b.coding.type) - b.coding.zero;
    if (shifts && (second < 0 || second > 31) && !block.undefined) [[unlikely]] {
      block.undefined = {UndefinedResult::Kind::ShiftOutOfRange, y, x, c, second};
    }
    results[i] = compute(load_integer(a.bytes + i * size, a.coding.type) - a.coding.zero, second);
  });
}

void add_or_subtract(const KernelPlan& plan, Block& block) {
  const OperandScaling scaling = plan.op.operand_scaling;
  const int sign = plan.op.kind == OpKind::Sub ? -1 : 1;
  if (scaling.mode == OperandScaling::Mode::Multiply) {
    return for_each_pair(plan, block, [=](std::int64_t a, std::int64_t b) {
      return a * scaling.a.multiplier + sign * b * scaling.b;
    });
  }
  const int headroom = operand_headroom_bits(plan.op.ifm.type);
  const auto bring_to_scale = [=](std::int64_t value, OperandScaling::Mode rescaled_in) {
    if (scaling.mode != rescaled_in) return value << (headroom - 1);
    return rescale(value, scaling.a, scaling.rounding, kDoubleRoundingBit - headroom);
  };
  for_each_pair(plan, block, [=](std::int64_t a, std::int64_t b) {
    return bring_to_scale(a, OperandScaling::Mode::RescaleA) +
           sign * bring_to_scale(b, OperandScaling::Mode::RescaleB);
  });
}

// The hardware's result for a count outside 0 to 31 is unknown. A wide shift is what gives Vela's
// softmax its ideal result.
int shift_count(std::int64_t count) {
  return static_cast<int>(std::clamp<std::int64_t>(count, 0, 63));
}

void apply_scalar(const KernelPlan& plan, Block& block) {
  using Value = std::int64_t;
  const Rounding rounding = plan.op.rounding;
  const Scale scale = plan.op.ofm_scale.value_or(Scale{});
  const auto each = [&](const auto& compute) { for_each_pair(plan, block, compute); };
  switch (plan.op.kind) {
    case OpKind::Mul:
      if (!plan.shifts_product()) return each([](Value a, Value b) { return a * b; });
      return each(
          [=](Value a, Value b) { return rounded_shift(Int128{a} * b, scale.shift, rounding); });
    case OpKind::Min:
      return each([](Value a, Value b) { return std::min(a, b); });
    case OpKind::Max:
      return each([](Value a, Value b) { return std::max(a, b); });
    case OpKind::LeakyRelu:
      return each([=](Value a, Value) { return a < 0 ? rescale(a, scale, rounding) : a; });
    case OpKind::Abs:
      return each([](Value a, Value) { return std::abs(a); });
    case OpKind::Clz:
      return each([](Value a, Value) { return std::countl_zero(static_cast<std::uint32_t>(a)); });
    case OpKind::Shr:
      return each([=](Value a, Value b) { return rescale(a, {1, shift_count(b)}, rounding); });
    case OpKind::Shl:
      return each([=](Value a, Value b) {
        return rounded_shift(Int128{a} << shift_count(b), 0, rounding);
      });
    default:
      return add_or_subtract(plan, block);
  }
}

}  // namespace

void apply_elementwise(const KernelPlan& plan, Block& block) {
  if (!plan.narrow) return apply_scalar(plan, block);
  ElementwiseTask task = plan.elementwise;
  task.p = block.input.data();
  task.q = is_binary(plan.op.kind) ? block.input2.data() : task.p;
  if (plan.p_is_ifm2) std::swap(task.p, task.q);
  if (plan.operand_scale) task.p_scale = &*plan.operand_scale;
  task.count = block.tile.elements();
  task.results = block.accumulators.data<std::int32_t>();
  plan.simd->elementwise[element_bytes(plan.coding.type) - 1](task);
}

}  // namespace npusim
