#include "model/datapath/plan.h"

#include <algorithm>
#include <atomic>

#include "model/base/integers.h"
#include "model/core/family.h"

namespace npusim {
namespace {

MapExtent extent_of(const FeatureMap& map) {
  if (map.rearranged()) return extent_of(map.stored());
  MapExtent extent;
  if (map.storage == MapStorage::None) return extent;
  for (int tile = 0; tile < 4; ++tile) {
    extent.boxes[tile] = tile_box(map, tile);
    if (extent.boxes[tile].empty()) continue;
    if (map.in_memory()) extent.ranges[tile] = tile_bounds(map, extent.boxes[tile]);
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

Scale global_scale_of(const KernelPlan& plan) {
  const KernelOperation& op = plan.op;
  if (plan.shifts_product() || plan.divides_by_count() || is_resize(op.kind)) return {};
  const Scale scale = op.ofm_scale.value_or(Scale{});
  if (op.kind == OpKind::Mul && element_bytes(op.ifm.type) == 4) return {1, scale.shift};
  if (op.scaling == Scaling::Global || plan.scales_each_operand()) return scale;
  switch (op.kind) {
    case OpKind::Mul:
    case OpKind::AveragePool:
    case OpKind::ReduceSum:
    case OpKind::Add:
    case OpKind::Sub:
    case OpKind::Abs:
      return scale;
    default:
      return {};
  }
}

// Whether a weight from IFM2, or for 16 bits what lies above its low byte, is within 255 of zero.
bool takes_9_bit_parts(const TileCoding& weights) {
  const std::int64_t most = element_bytes(weights.type) == 1 ? 255 : 255 * 256;
  return weights.lowest() >= -most && weights.highest() <= most;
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
    case OpKind::MatMul:
      return takes_9_bit_parts(plan.coding2) ? plan.simd->convolve[1] : nullptr;
    case OpKind::AveragePool:
    case OpKind::SumPool:
      return plan.simd->sum_pool[size];
    case OpKind::MaxPool:
      return op.window.upscale == Upscale::Zeros ? nullptr : plan.simd->max_pool[size];
    case OpKind::MinPool:
      return op.window.upscale == Upscale::Zeros ? nullptr : plan.simd->min_pool[size];
    case OpKind::ArgMax:
      return plan.simd->arg_max[size];
    default:
      return nullptr;
  }
}

// What leaves a window's result as it is.
std::int64_t pad_value_of(const KernelPlan& plan) {
  if (plan.op.kind == OpKind::MaxPool) return min_value(plan.coding.type);
  return plan.op.kind == OpKind::MinPool ? max_value(plan.coding.type) : plan.coding.zero;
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
  if (op.has_ifm2_map()) plan.ifm2 = extent_of(op.ifm2);
  plan.ofm = extent_of(op.ofm);
  plan.overlaps_input = extents_overlap(plan.ofm, plan.ifm) || extents_overlap(plan.ofm, plan.ifm2);

  plan.coding = TileCoding::of(op.ifm);
  plan.coding2 = TileCoding::of(op.ifm2);
  const bool shallow_pixels = op.ifm.layout == Layout::Nhwc && op.ifm.shape.depth < kBrickDepth;
  const bool windowed = has_weights(op.kind) || is_pool(op.kind);
  if (windowed && (shallow_pixels || has_dense_rows(op))) {
    plan.pixel_pitch = op.ifm.shape.depth;
  }
  plan.pad_value = pad_value_of(plan);

  plan.weights = std::move(weights);
  plan.records = StreamCopy(records);
  if (op.reads_scale_records()) {
    plan.channels = family_of(config).weights().read_records(op, records);
  }
  plan.global_scale = global_scale_of(plan);
  plan.clamp = OutputClamp::of(op);

  plan.mac_loop = choose_mac_loop(plan);
  if (plan.mac_loop != nullptr) plan.initial.resize(round_up(op.ofm.shape.depth, kBrickDepth));
  plan.narrow = try_narrow(plan);
  if (!plan.narrow) std::ranges::fill(plan.initial, 0);
  if (!plan.narrow && simd.vectorized()) plan_wide_loops(plan);
  if (!plan.narrow && op.kind == OpKind::ArgMax) plan.mac_loop = nullptr;
  plan.plain_scales = std::ranges::all_of(plan.brick_scales, &BrickScale::is_plain);
  plan.has_shortcut = has_shortcut(plan);
  return shared;
}

}  // namespace npusim
