#include "model/datapath/plan.h"

#include <algorithm>
#include <atomic>

#include "model/base/integers.h"
#include "model/core/family.h"
#include "model/datapath/brick_scale.h"

namespace npusim {
namespace {

MapExtent extent_of(const FeatureMap& map) {
  MapExtent extent;
  for (int tile = 0; tile < 4; ++tile) {
    extent.boxes[tile] = tile_box(map, tile);
    if (extent.boxes[tile].empty()) continue;
    extent.ranges[tile] = tile_bounds(map, extent.boxes[tile]);
    extent.tiles = tile + 1;
  }
  return extent;
}

bool extents_overlap(const MapExtent& a, const MapExtent& b) {
  return std::ranges::any_of(a.ranges, [&](const ByteRange& one) {
    return std::ranges::any_of(b.ranges,
                               [&](const ByteRange& other) { return one.overlaps(other); });
  });
}

bool has_dense_rows(const KernelOperation& op) {
  const int depth = op.ifm.shape.depth;
  return op.kind == OpKind::Conv && depth < kBrickDepth && depth % 4 != 0 &&
         op.window.dilation_x == 1;
}

Scale global_scale_of(const KernelOperation& op) {
  const Scale scale = op.ofm_scale.value_or(Scale{});
  switch (op.kind) {
    case OpKind::Mul:
      return element_bytes(op.ifm.type) == 4 ? Scale{1, scale.shift} : scale;
    case OpKind::AveragePool:
      return op.window.padded() ? Scale{} : scale;
    case OpKind::ReduceSum:
    case OpKind::Add:
    case OpKind::Sub:
    case OpKind::Abs:
      return scale;
    default:
      return {};
  }
}

// The vector loops have no test for padding, so the tile must be able to hold the zero point.
SimdTarget::MacLoop choose_mac_loop(const KernelPlan& plan) {
  const KernelOperation& op = plan.op;
  const int size = element_bytes(op.ifm.type) - 1;
  if (size > 1 || plan.coding.lowest() > 0 || plan.coding.highest() < 0) return nullptr;
  switch (op.kind) {
    case OpKind::Conv:
      return plan.simd->convolve[plan.weights->element_bytes() - 1];
    case OpKind::Depthwise:
      return plan.weights->dense_rows() ? plan.simd->depthwise_rows : plan.simd->depthwise[size];
    case OpKind::AveragePool:
      return plan.simd->sum_pool[size];
    case OpKind::MaxPool:
      return op.window.upscale == Upscale::Zeros ? nullptr : plan.simd->max_pool[size];
    default:
      return nullptr;
  }
}

ValueRange scaled(ValueRange values, std::int64_t factor) {
  const std::int64_t a = values.low * factor;
  const std::int64_t b = values.high * factor;
  return {std::min(a, b), std::max(a, b)};
}

ValueRange range_of(const TileCoding& coding) { return {coding.lowest(), coding.highest()}; }

bool fold_global_scale(KernelPlan& plan, ValueRange values) {
  return fold_scale({.scale = plan.global_scale, .rounding = plan.op.rounding, .clamp = plan.clamp},
                    values, plan.brick_scales.emplace_back());
}

bool narrow_convolution(KernelPlan& plan) {
  const int depth = plan.op.ofm.shape.depth;
  const ValueRange input = range_of(plan.coding);
  plan.brick_scales.resize(ceil_div(depth, kBrickDepth));
  for (int c = 0; c < depth; ++c) {
    const auto [positive, negative] = plan.weights->sums(c);
    const ValueRange sums = {positive * input.low + negative * input.high,
                             positive * input.high + negative * input.low};
    const auto [bias, scale] = plan.output_scaling(c);
    if (!fold_scale({bias, scale, plan.op.rounding, kDoubleRoundingBit, plan.clamp}, sums,
                    plan.brick_scales[c / kBrickDepth], c % kBrickDepth)) {
      return false;
    }
    plan.initial[c] = static_cast<std::int32_t>(-plan.coding.zero * (positive + negative));
  }
  return true;
}

bool narrow_pool(KernelPlan& plan) {
  const Window& window = plan.op.window;
  const int taps = plan.op.kind == OpKind::MaxPool ? 1 : window.taps_y() * window.taps_x();
  const ValueRange sums = scaled(range_of(plan.coding), taps);
  std::ranges::fill(plan.initial, static_cast<std::int32_t>(-plan.coding.zero * taps));
  return sums.fits_int32() &&
         fold_global_scale(plan, plan.divides_by_count() ? range_of(plan.coding) : sums);
}

// Fills in the task's factors for ADD and SUB, and returns the range of the sum.
std::optional<ValueRange> plan_sum(KernelPlan& plan, ValueRange p, ValueRange q) {
  const KernelOperation& op = plan.op;
  const OperandScaling& scaling = op.operand_scaling;
  ElementwiseTask& task = plan.elementwise;
  if (scaling.mode == OperandScaling::Mode::Multiply) {
    task.p_factor = static_cast<std::int32_t>(scaling.a.multiplier);
    task.q_factor = static_cast<std::int32_t>(scaling.b);
  } else {
    const int headroom = operand_headroom_bits(op.ifm.type);
    const int bit = kDoubleRoundingBit - headroom;
    if (!fold_scale({0, scaling.a, scaling.rounding, bit}, p, plan.operand_scale.emplace())) {
      return std::nullopt;
    }
    p = {rescale(p.low, scaling.a, scaling.rounding, bit),
         rescale(p.high, scaling.a, scaling.rounding, bit)};
    task.q_factor = 1 << (headroom - 1);
  }
  if (op.kind == OpKind::Sub) {
    (scaling.mode == OperandScaling::Mode::RescaleB ? task.p_factor : task.q_factor) *= -1;
  }
  p = scaled(p, task.p_factor);
  q = scaled(q, task.q_factor);
  if (!p.fits_int32() || !q.fits_int32()) return std::nullopt;
  return ValueRange{p.low + q.low, p.high + q.high};
}

bool narrow_elementwise(KernelPlan& plan) {
  const KernelOperation& op = plan.op;
  if (element_bytes(op.ifm.type) == 4) return false;
  plan.p_is_ifm2 = op.swap_operands != (op.operand_scaling.mode == OperandScaling::Mode::RescaleB);
  const TileCoding& p = plan.p_is_ifm2 ? plan.coding2 : plan.coding;
  const TileCoding& q = plan.p_is_ifm2 || !is_binary(op.kind) ? plan.coding : plan.coding2;
  plan.elementwise = {.kind = op.kind,
                      .p_zero = static_cast<std::int32_t>(p.zero),
                      .q_zero = static_cast<std::int32_t>(q.zero)};
  const std::int64_t most_p = std::max(-p.lowest(), p.highest());
  const std::int64_t most_q = std::max(-q.lowest(), q.highest());
  switch (op.kind) {
    case OpKind::Add:
    case OpKind::Sub: {
      const std::optional<ValueRange> sums = plan_sum(plan, range_of(p), range_of(q));
      return sums && fold_global_scale(plan, *sums);
    }
    case OpKind::Mul:
      return fold_global_scale(plan, {-most_p * most_q, most_p * most_q});
    case OpKind::Min:
    case OpKind::Max:
    case OpKind::Abs:
      return fold_global_scale(plan, {-std::max(most_p, most_q), std::max(most_p, most_q)});
    default:
      return false;
  }
}

bool try_narrow(KernelPlan& plan) {
  const KernelOperation& op = plan.op;
  const bool byte_table = op.uses_table() && element_bytes(op.ofm.type) == 1;
  if (!plan.simd->vectorized()) return false;
  if (op.activation.function != Activation::Function::Clamp && !byte_table) return false;
  if (is_elementwise(op.kind)) return narrow_elementwise(plan);
  if (plan.mac_loop == nullptr) return false;
  return has_weights(op.kind) ? narrow_convolution(plan) : narrow_pool(plan);
}

}  // namespace

TileCoding TileCoding::of(const FeatureMap& map) {
  TileCoding coding{.type = map.type};
  if (map.type == DataType::Int8) coding = {DataType::UInt8, 0x80808080, 0x80};
  if (map.type == DataType::UInt16) coding = {DataType::Int16, 0x80008000, -0x8000};
  coding.zero = map.zero_point + coding.offset;
  return coding;
}

WeightFormat weight_format(const NpuConfig& config, const KernelOperation& op,
                           const SimdTarget& simd) {
  const bool byte_dot = element_bytes(op.ifm.type) == 1 && simd.convolve[0] != nullptr;
  const bool four_taps = op.kind == OpKind::Depthwise && byte_dot && op.window.dilation_x == 1;
  return {.layout = family_of(config).weights().layout(config, op),
          .dense_rows = has_dense_rows(op) || four_taps,
          .prefer_bytes = (op.kind == OpKind::Conv && byte_dot) || four_taps};
}

std::shared_ptr<const KernelPlan> make_plan(const NpuConfig& config, const KernelOperation& op,
                                            const SimdTarget& simd,
                                            std::shared_ptr<const PackedWeights> weights,
                                            const StreamBytes& records) {
  auto shared = std::make_shared<KernelPlan>();
  KernelPlan& plan = *shared;
  static std::atomic<std::uint64_t> plans_made = 0;
  plan.serial = ++plans_made;
  plan.op = op;
  plan.simd = &simd;
  plan.ifm = extent_of(op.ifm);
  if (op.reads_ifm2()) plan.ifm2 = extent_of(op.ifm2);
  plan.ofm = extent_of(op.ofm);
  plan.overlaps_input = extents_overlap(plan.ofm, plan.ifm) || extents_overlap(plan.ofm, plan.ifm2);

  plan.coding = TileCoding::of(op.ifm);
  plan.coding2 = TileCoding::of(op.ifm2);
  const bool shallow_pixels = op.ifm.layout == Layout::Nhwc && op.ifm.shape.depth < kBrickDepth;
  if (!is_elementwise(op.kind) && (shallow_pixels || has_dense_rows(op))) {
    plan.pixel_pitch = op.ifm.shape.depth;
  }
  plan.pad_value = op.kind == OpKind::MaxPool ? min_value(plan.coding.type) : plan.coding.zero;

  plan.weights = std::move(weights);
  plan.records = StreamCopy(records);
  if (plan.weights) plan.channels = family_of(config).weights().read_records(op, records);
  plan.global_scale = plan.shifts_product() ? Scale{} : global_scale_of(op);
  plan.clamp = OutputClamp::of(op);

  plan.mac_loop = choose_mac_loop(plan);
  if (plan.mac_loop != nullptr) plan.initial.resize(round_up(op.ofm.shape.depth, kBrickDepth));
  plan.narrow = try_narrow(plan);
  if (!plan.narrow) std::ranges::fill(plan.initial, 0);
  plan.plain_scales = std::ranges::all_of(plan.brick_scales, &BrickScale::is_plain);
  return shared;
}

}  // namespace npusim
