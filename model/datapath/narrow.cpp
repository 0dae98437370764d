// Bounds every value of an operation from its types, weights and scales, and sets up the vector
// loops if all fit 32 bits.
#include <algorithm>

#include "model/base/integers.h"
#include "model/core/logic_kinds.h"
#include "model/datapath/brick_scale.h"
#include "model/datapath/plan.h"

namespace npusim {
namespace {

ValueRange scaled(ValueRange values, std::int64_t factor) {
  const std::int64_t a = values.low * factor;
  const std::int64_t b = values.high * factor;
  return {std::min(a, b), std::max(a, b)};
}

ValueRange range_of(const TileCoding& coding) { return {coding.lowest(), coding.highest()}; }

std::int64_t magnitude(ValueRange values) { return std::max(-values.low, values.high); }

ValueRange either_sign(std::int64_t most) { return {-most, most}; }

LaneScaling lane_scaling(const KernelPlan& plan, int c) {
  const auto [bias, scale] = plan.output_scaling(c);
  return {bias, scale, plan.op.rounding, first_rounding_bit(plan.op), plan.clamp};
}

// `range_of_channel(c)` bounds the channel's accumulator.
template <typename RangeOfChannel>
bool fold_each_channel(KernelPlan& plan, const RangeOfChannel& range_of_channel) {
  const int depth = plan.op.ofm.shape.depth;
  plan.brick_scales.resize(ceil_div(depth, kBrickDepth));
  for (int c = 0; c < depth; ++c) {
    if (!fold_scale(lane_scaling(plan, c), range_of_channel(c), plan.brick_scales[c / kBrickDepth],
                    c % kBrickDepth)) {
      return false;
    }
  }
  return true;
}

bool fold_output_scale(KernelPlan& plan, ValueRange values) {
  if (!plan.channels.empty()) return fold_each_channel(plan, [&](int) { return values; });
  const bool room_for_zero_point = ValueRange{values.low - 65536, values.high + 65536}.fits_int32();
  if (whole_factor(plan.global_scale) == 1U && room_for_zero_point) return true;
  return fold_scale(lane_scaling(plan, 0), values, plan.brick_scales.emplace_back());
}

bool narrow_convolution(KernelPlan& plan) {
  const ValueRange input = range_of(plan.coding);
  return fold_each_channel(plan, [&](int c) {
    const auto [positive, negative] = plan.weights->sums(c);
    plan.initial[c] = static_cast<std::int32_t>(-plan.coding.zero * (positive + negative));
    return ValueRange{positive * input.low + negative * input.high,
                      positive * input.high + negative * input.low};
  });
}

bool narrow_matrix_product(KernelPlan& plan) {
  const std::int64_t most_weight = magnitude(range_of(plan.coding2));
  return most_weight < 256 &&
         fold_output_scale(plan, either_sign(magnitude(range_of(plan.coding)) * most_weight *
                                             plan.op.ifm.shape.depth));
}

bool narrow_pool(KernelPlan& plan) {
  const auto window = static_cast<std::int64_t>(window_taps(plan.op.window));
  if (plan.op.kind == OpKind::ArgMax) return fold_output_scale(plan, {0, (window - 1) << 16});
  const std::int64_t taps = plan.selects() ? 1 : window;
  const ValueRange sums = scaled(range_of(plan.coding), taps);
  std::ranges::fill(plan.initial, static_cast<std::int32_t>(-plan.coding.zero * taps));
  return sums.fits_int32() &&
         fold_output_scale(plan, plan.divides_by_count() ? range_of(plan.coding) : sums);
}

// The vector loop rounds once, and before it has multiplied by 2^16.
bool narrow_resize(KernelPlan& plan) {
  const KernelOperation& op = plan.op;
  const int shift = op.ofm_scale.value_or(Scale{}).shift;
  const bool once = op.rounding == Rounding::Natural || op.rounding == Rounding::AwayFromZero ||
                    op.rounding == Rounding::Floor ||
                    (op.rounding != Rounding::Truncate && shift <= first_rounding_bit(op));
  if (element_bytes(op.ifm.type) == 4 || !once || shift < kResizeFractionBits ||
      shift > kResizeFractionBits + 30) {
    return false;
  }
  const std::int64_t weights =
      op.kind == OpKind::ResizeBilinear ? op.resize_y.denominator * op.resize_x.denominator : 1;
  const std::int64_t most = magnitude(range_of(plan.coding)) * weights;
  return most < 1 << 30 && fold_output_scale(plan, either_sign(most));
}

// Returns the range after the scale.
std::optional<ValueRange> fold_operand_scale(const InputScale& input, ValueRange values,
                                             std::optional<BrickScale>& folded) {
  const int bit = kDoubleRoundingBit - input.double_rounding_offset;
  const ValueRange result = {rescale(values.low, input), rescale(values.high, input)};
  if (!result.fits_int32() ||
      !fold_scale({0, input.scale, input.rounding, bit}, values, folded.emplace())) {
    return std::nullopt;
  }
  return result;
}

// ADD and SUB. An operand whose scale is a whole number only needs a factor.
bool narrow_sum(KernelPlan& plan, std::array<InputScale, 2> scales) {
  ElementwiseTask& task = plan.elementwise;
  plan.p_is_ifm2 = whole_factor(scales[0].scale) && !whole_factor(scales[1].scale);
  if (plan.p_is_ifm2) std::swap(task.p_zero, task.q_zero);
  ValueRange sums;
  for (const int operand : {0, 1}) {
    const int source = operand ^ static_cast<int>(plan.p_is_ifm2);
    std::optional<ValueRange> values = range_of(source == 0 ? plan.coding : plan.coding2);
    const std::optional<std::uint32_t> whole = whole_factor(scales[source].scale);
    if (!whole) values = fold_operand_scale(scales[source], *values, plan.operand_scales[operand]);
    if (!values) return false;
    const bool subtracted = plan.op.kind == OpKind::Sub && (source == 1) != plan.op.swap_operands;
    const std::int64_t factor = (subtracted ? -1 : 1) * std::int64_t{whole.value_or(1)};
    const ValueRange term = scaled(*values, factor);
    if (!term.fits_int32()) return false;
    (operand == 0 ? task.p_factor : task.q_factor) = static_cast<std::int32_t>(factor);
    sums = {sums.low + term.low, sums.high + term.high};
  }
  return fold_output_scale(plan, sums);
}

// 32-bit operands fill their lanes. That is exact without scales and zero points, if the result
// fits a lane too or only its low bits are stored.
bool narrow_words(KernelPlan& plan, const std::array<InputScale, 2>& scales) {
  const KernelOperation& op = plan.op;
  const auto is_plain = [](const TileCoding& coding, const InputScale& input) {
    return coding.type == DataType::Int32 && coding.zero == 0 && whole_factor(input.scale) == 1U;
  };
  if (!is_plain(plan.coding, scales[0]) || !is_binary(op.kind) ||
      !is_plain(plan.coding2, scales[1]) || op.swap_operands) {
    return false;
  }
  if (is_comparison(op.kind)) return fold_output_scale(plan, {-1, 0});
  if (whole_factor(plan.global_scale) != 1U) return false;
  const bool wraps = op.activation.overflow == Activation::Overflow::Wrap;
  if (op.kind == OpKind::Min || op.kind == OpKind::Max || is_bitwise(op.kind)) {
    return wraps || plan.clamp.zero_point == 0;
  }
  if (op.kind == OpKind::Sub) plan.elementwise.q_factor = -1;
  return wraps && (op.kind == OpKind::Add || op.kind == OpKind::Sub || op.kind == OpKind::Mul);
}

bool narrow_elementwise(KernelPlan& plan) {
  const KernelOperation& op = plan.op;
  const std::array<InputScale, 2> scales = operand_scales(op);
  const TileCoding& second = is_binary(op.kind) ? plan.coding2 : plan.coding;
  plan.elementwise = {.kind = op.kind,
                      .p_zero = static_cast<std::int32_t>(plan.coding.zero),
                      .q_zero = static_cast<std::int32_t>(second.zero)};
  if (element_bytes(op.ifm.type) == 4) return narrow_words(plan, scales);
  if (op.kind == OpKind::Add || op.kind == OpKind::Sub) return narrow_sum(plan, scales);
  // What is left of a U55's operations takes its operands in either order.
  if (op.kind == OpKind::LeakyRelu && !plan.scales_each_operand()) return false;

  std::array<std::int64_t, 2> most = {};
  for (const int operand : {0, 1}) {
    std::optional<ValueRange> values = range_of(operand == 0 ? plan.coding : second);
    if (whole_factor(scales[operand].scale) != 1U) {
      values = fold_operand_scale(scales[operand], *values, plan.operand_scales[operand]);
    }
    if (!values) return false;
    most[operand] = magnitude(*values);
  }
  const std::int64_t larger = std::max(most[0], most[1]);
  if (is_comparison(op.kind)) return fold_output_scale(plan, {-1, 0});
  if (is_bitwise(op.kind)) return fold_output_scale(plan, either_sign(2 * larger + 1));
  switch (op.kind) {
    case OpKind::Mul:
      return fold_output_scale(plan, either_sign(most[0] * most[1]));
    case OpKind::Min:
    case OpKind::Max:
    case OpKind::Abs:
    case OpKind::LeakyRelu:
      return fold_output_scale(plan, either_sign(larger));
    default:
      return false;
  }
}

}  // namespace

bool try_narrow(KernelPlan& plan) {
  const KernelOperation& op = plan.op;
  if (!plan.simd->vectorized()) return false;
  const Activation::Function function = op.activation.function;
  if (function != Activation::Function::Clamp && function != Activation::Function::Table)
    return false;
  // Accumulators that pass between operations may hold anything.
  if (op.accumulator_start != AccumulatorStart::Zero || op.ofm.storage == MapStorage::None ||
      element_bytes(op.ofm.type) == 8) {
    return false;
  }
  if (is_elementwise(op.kind)) return narrow_elementwise(plan);
  if (is_resize(op.kind)) return narrow_resize(plan);
  if (plan.mac_loop == nullptr) return false;
  if (op.kind == OpKind::MatMul) return narrow_matrix_product(plan);
  return has_weights(op.kind) ? narrow_convolution(plan) : narrow_pool(plan);
}

}  // namespace npusim
