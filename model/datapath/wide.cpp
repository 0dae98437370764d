// Sets up the vector loops of an operation whose values may exceed 32 bits. These loops test their
// values as they go, and leave a block to the scalar loops if one is too large.
#include <algorithm>
#include <bit>

#include "model/base/integers.h"
#include "model/datapath/plan.h"

namespace npusim {
namespace {

// A product of up to 2^62 and an addend below that fit a signed lane together.
constexpr int kProductBits = 62;

bool fold_wide_scales(KernelPlan& plan) {
  const KernelOperation& op = plan.op;
  const int depth = op.ofm.shape.depth;
  const int lanes = plan.channels.empty() ? std::min(depth, kBrickDepth) : depth;
  plan.wide_scales.resize(ceil_div(lanes, kBrickDepth));
  for (int c = 0; c < lanes; ++c) {
    const auto [bias, scale] = plan.output_scaling(c);
    if (scale.shift > kProductBits) return false;
    const auto addend = [&, shift = scale.shift](bool negative) {
      return static_cast<std::int64_t>(
          rounding_addend(negative, shift, op.rounding, first_rounding_bit(op)));
    };
    const int factor_bits =
        scale.multiplier <= 1 ? 0 : static_cast<int>(std::bit_width(scale.multiplier));
    const std::uint64_t reach = std::uint64_t{1} << (kProductBits - factor_bits);
    WideScale& brick = plan.wide_scales[c / kBrickDepth];
    const int lane = c % kBrickDepth;
    brick.bias[lane] = bias;
    brick.multiplier[lane] = scale.multiplier;
    brick.addend[lane] = addend(false);
    brick.negative_addend[lane] = addend(true);
    brick.shift[lane] = scale.shift;
    brick.reach[lane] = static_cast<std::int64_t>(reach);
    brick.too_large[lane] = static_cast<std::int64_t>(~(2 * reach - 1));
    plan.wide_scales_multiply |= scale.multiplier != 1;
  }
  return true;
}

bool combines_words(const KernelPlan& plan) {
  const KernelOperation& op = plan.op;
  const auto is_plain = [](const TileCoding& coding) {
    return coding.type == DataType::Int32 && coding.zero == 0;
  };
  const auto is_unscaled = [](const InputScale& input) { return whole_factor(input.scale) == 1U; };
  if (!is_binary(op.kind) || !is_plain(plan.coding) || !is_plain(plan.coding2) ||
      !std::ranges::all_of(operand_scales(op), is_unscaled)) {
    return false;
  }
  if (op.kind != OpKind::Shr) {
    return op.kind == OpKind::Mul || op.kind == OpKind::Add || op.kind == OpKind::Sub;
  }
  // The loop adds a half or nothing, whatever the sign and the count.
  const int bit = first_rounding_bit(op);
  const std::uint64_t addend = rounding_addend(false, 31, op.rounding, bit);
  return addend == rounding_addend(true, 31, op.rounding, bit) && addend % (1U << 30) == 0 &&
         addend <= 1U << 30;
}

}  // namespace

void plan_wide_loops(KernelPlan& plan) {
  const KernelOperation& op = plan.op;
  plan.combines_words = combines_words(plan);
  plan.adds_channels = op.kind == OpKind::ReduceSum && op.window == Window() &&
                       op.ofm.shape.depth == 1 && op.ifm.shape.depth < kMaxExtent &&
                       op.ifm.type != DataType::UInt32;
  // A function gets its argument saturated to 32 bits, which would change a wrapped one.
  const bool wraps_into_function = op.activation.function != Activation::Function::Clamp &&
                                   op.activation.overflow == Activation::Overflow::Wrap;
  if (element_bytes(op.ofm.type) == 8 || wraps_into_function || !fold_wide_scales(plan)) {
    plan.wide_scales.clear();
  }
}

}  // namespace npusim
