// The elementwise operators: from gathered tiles to accumulators.
#include <algorithm>
#include <bit>
#include <cstdlib>

#include "model/base/unaligned.h"
#include "model/datapath/plan.h"

namespace npusim {
namespace {

using Value = std::int64_t;

// Leaves the operands in the block as 64-bit values, with the zero points off and in their order: A
// in the accumulators, and B in the partial sums. A unary operation has its input in both.
class OperandPairs {
 public:
  OperandPairs(const KernelPlan& plan, Block& block)
      : block_(block), count_(block.tile.elements()) {
    block.partial_sums.reserve(count_ * sizeof(Value));
    a_ = block.accumulators.data<Value>();
    b_ = block.partial_sums.data<Value>();
    const bool binary = is_binary(plan.op.kind);
    const bool swapped = plan.op.swap_operands;
    load(block.input, plan.coding, swapped ? b_ : a_);
    load(binary ? block.input2 : block.input, binary ? plan.coding2 : plan.coding,
         swapped ? a_ : b_);
  }

  // The limit leaves room for a sum.
  void rescale_each(const std::array<InputScale, 2>& scales) const {
    constexpr Value kLimit = Value{1} << 61;
    for (const int operand : {0, 1}) {
      const InputScale scale = scales[operand];
      if (whole_factor(scale.scale) == 1U) continue;
      Value* const values = operand == 0 ? a_ : b_;
      for_each([&](std::int64_t i, int, int, int) {
        values[i] = std::clamp(rescale(values[i], scale), -kLimit, kLimit);
      });
    }
  }

  // Notes the first element at which is_undefined(b) holds.
  template <typename Test>
  void check(UndefinedResult::Kind kind, const Test& is_undefined) const {
    for_each([&](std::int64_t i, int y, int x, int c) {
      if (is_undefined(b_[i]) && !block_.undefined) [[unlikely]] {
        const bool division = kind == UndefinedResult::Kind::DivisionByZero;
        block_.undefined = {kind, y, x, c, division ? a_[i] : b_[i]};
      }
    });
  }

  template <typename Compute>
  void operator()(const Compute& compute) const {
    for_each([&](std::int64_t i, int, int, int) { a_[i] = compute(a_[i], b_[i]); });
  }

 private:
  template <typename Visit>
  void for_each(const Visit& visit) const {
    BrickLayout(block_.box).for_each(visit);
  }

  void load(const AlignedBuffer& tile, const TileCoding& coding, Value* values) const {
    const auto load_all = [&](const auto* elements) {
      const Value zero = coding.zero;
      for_each([&](std::int64_t i, int, int, int) { values[i] = elements[i] - zero; });
    };
    switch (coding.type) {
      case DataType::UInt8:
        return load_all(tile.data<std::uint8_t>());
      case DataType::Int16:
        return load_all(tile.data<std::int16_t>());
      case DataType::Int32:
        return load_all(tile.data<std::int32_t>());
      default:
        return load_all(tile.data<std::uint32_t>());
    }
  }

  Block& block_;
  std::int64_t count_;
  Value* a_ = nullptr;
  Value* b_ = nullptr;
};

// The hardware's result for a count outside the input's width is unknown. A wide shift is what
// gives Vela's softmax its ideal result.
int shift_count(Value count) { return static_cast<int>(std::clamp<Value>(count, 0, 63)); }

void apply_shift(const KernelPlan& plan, const OperandPairs& each) {
  const KernelOperation& op = plan.op;
  const int bits = shifted_bits(op);
  each.check(UndefinedResult::Kind::ShiftOutOfRange, [=](Value b) { return b < 0 || b >= bits; });
  if (op.kind == OpKind::Shl) {
    each([](Value a, Value b) { return wrap_signed(a << shift_count(b), 32); });
  } else if (op.kind == OpKind::Lsr) {
    each([=](Value a, Value b) { return (a & ((Value{1} << bits) - 1)) >> shift_count(b); });
  } else {
    each([rounding = op.rounding, bit = first_rounding_bit(op)](Value a, Value b) {
      return rounded_shift(a, shift_count(b), rounding, bit);
    });
  }
}

void apply_leaky_relu(const KernelPlan& plan, const OperandPairs& each) {
  const KernelOperation& op = plan.op;
  std::array<InputScale, 2> scales = op.operand_scaling.each;
  if (!plan.scales_each_operand()) scales = {{{}, {op.ofm_scale.value_or(Scale{}), op.rounding}}};
  each([&](Value a, Value) { return rescale(a, scales[a < 0]); });
}

void apply_product(const KernelPlan& plan, const OperandPairs& each) {
  if (!plan.shifts_product()) {
    return each([](Value a, Value b) { return static_cast<Value>(Int128{a} * b); });
  }
  const KernelOperation& op = plan.op;
  const int shift = op.ofm_scale.value_or(Scale{}).shift;
  const bool wraps = op.activation.overflow == Activation::Overflow::Wrap && shift == 0;
  each([&](Value a, Value b) {
    return wraps ? wrap_signed(static_cast<Value>(Int128{a} * b), 62)
                 : rounded_shift(Int128{a} * b, shift, op.rounding, first_rounding_bit(op));
  });
}

void apply_scalar(const KernelPlan& plan, Block& block) {
  const KernelOperation& op = plan.op;
  const OperandPairs each(plan, block);
  if (op.kind == OpKind::LeakyRelu) return apply_leaky_relu(plan, each);
  if (plan.scales_each_operand()) {
    each.rescale_each(op.operand_scaling.each);
  } else if (op.kind == OpKind::Add || op.kind == OpKind::Sub) {
    each.rescale_each(scales_of_sum(op));
  }
  switch (op.kind) {
    case OpKind::Mul:
      return apply_product(plan, each);
    case OpKind::Add:
      return each([](Value a, Value b) { return a + b; });
    case OpKind::Sub:
      return each([](Value a, Value b) { return a - b; });
    case OpKind::Min:
      return each([](Value a, Value b) { return std::min(a, b); });
    case OpKind::Max:
      return each([](Value a, Value b) { return std::max(a, b); });
    case OpKind::Abs:
      return each([](Value a, Value) { return std::abs(a); });
    case OpKind::Clz:
      return each([](Value a, Value) { return std::countl_zero(static_cast<std::uint32_t>(a)); });
    case OpKind::Div:
      each.check(UndefinedResult::Kind::DivisionByZero, [](Value b) { return b == 0; });
      return each([](Value a, Value b) { return b == 0 ? 0 : a / b; });
    case OpKind::Equal:
      return each([](Value a, Value b) { return a == b ? -1 : 0; });
    case OpKind::NotEqual:
      return each([](Value a, Value b) { return a != b ? -1 : 0; });
    case OpKind::GreaterEqual:
      return each([](Value a, Value b) { return a >= b ? -1 : 0; });
    case OpKind::Greater:
      return each([](Value a, Value b) { return a > b ? -1 : 0; });
    case OpKind::And:
      return each([](Value a, Value b) { return a & b; });
    case OpKind::Or:
      return each([](Value a, Value b) { return a | b; });
    case OpKind::Xor:
      return each([](Value a, Value b) { return a ^ b; });
    case OpKind::Not:
      return each([](Value a, Value) { return ~a; });
    case OpKind::AndNot:
      return each([](Value a, Value b) { return a & ~b; });
    default:
      return apply_shift(plan, each);
  }
}

// Returns false if the block needs the scalar loop.
bool apply_to_words(const KernelPlan& plan, Block& block) {
  const KernelOperation& op = plan.op;
  WordTask task = {.kind = op.kind,
                   .a = block.input.data<std::int32_t>(),
                   .b = block.input2.data<std::int32_t>(),
                   .rounds = op.rounding != Rounding::Floor,
                   .count = block.tile.elements(),
                   .results = block.accumulators.data<std::int64_t>()};
  if (op.swap_operands) std::swap(task.a, task.b);
  return plan.simd->combine_words(task);
}

}  // namespace

void apply_elementwise(const KernelPlan& plan, Block& block) {
  if (plan.combines_words && apply_to_words(plan, block)) return;
  if (!plan.narrow) return apply_scalar(plan, block);
  ElementwiseTask task = plan.elementwise;
  task.p = block.input.data();
  task.q = is_binary(plan.op.kind) ? block.input2.data() : task.p;
  if (plan.p_is_ifm2) std::swap(task.p, task.q);
  if (plan.operand_scales[0]) task.p_scale = &*plan.operand_scales[0];
  if (plan.operand_scales[1]) task.q_scale = &*plan.operand_scales[1];
  task.count = block.tile.elements();
  task.results = block.accumulators.data<std::int32_t>();
  plan.simd->elementwise[element_bytes(plan.coding.type) / 2](task);
}

}  // namespace npusim
