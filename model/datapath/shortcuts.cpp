// A U55 multiplies two matrices as a MUL into int32 and a REDUCE_SUM for each column. Both do so
// little with each byte that copying it through the stages would take most of their time.
#include <array>

#include "model/base/unaligned.h"
#include "model/datapath/plan.h"

namespace npusim {
namespace {

// An axis of size 1 is broadcast.
template <typename Byte>
PixelRow<Byte> row_in_memory(const FeatureMap& map, Byte* first, int y) {
  return {first + (map.shape.height == 1 ? 0 : y * map.stride_y),
          map.shape.width == 1 ? 0 : map.stride_x,
          map.layout == Layout::Nhwc ? std::int64_t{kBrickDepth} * element_bytes(map.type)
                                     : map.stride_c};
}

bool is_one_tile(const FeatureMap& map, const MapExtent& extent) {
  return map.in_memory() && !map.rearranged() && extent.tiles == 1;
}

// So that the order of the writes cannot matter.
bool has_ascending_pixels(const FeatureMap& map) {
  const Shape3& shape = map.shape;
  const std::int64_t pixel = std::int64_t{shape.depth} * element_bytes(map.type);
  const std::int64_t row = (shape.width - 1) * map.stride_x + pixel;
  return (map.layout == Layout::Nhwc || shape.depth <= kBrickDepth) &&
         (shape.width == 1 || map.stride_x >= pixel) && (shape.height == 1 || map.stride_y >= row);
}

bool is_plain_product(const KernelPlan& plan) {
  const KernelOperation& op = plan.op;
  const int depth = op.ofm.shape.depth;
  return op.kind == OpKind::Mul && plan.narrow && plan.brick_scales.empty() &&
         !plan.operand_scales[0] && !plan.operand_scales[1] && element_bytes(op.ifm.type) <= 2 &&
         op.ifm.type != DataType::UInt16 && op.reads_ifm2() && is_one_tile(op.ifm2, plan.ifm2) &&
         op.ifm2.type == op.ifm.type && op.ifm.shape.depth == depth &&
         op.ifm2.shape.depth == depth && op.ofm.type == DataType::Int32 &&
         plan.clamp.zero_point == 0 && plan.clamp.min <= INT32_MIN && plan.clamp.max >= INT32_MAX;
}

bool is_plain_sum(const KernelPlan& plan) {
  const KernelOperation& op = plan.op;
  return plan.adds_channels && op.ifm.type == DataType::Int32 && plan.channels.empty() &&
         op.accumulator_start == AccumulatorStart::Zero && element_bytes(op.ofm.type) <= 4;
}

// Each sum fits 32 bits, and so its product and the rounding fit 64.
template <typename Output>
void store_scaled(const KernelPlan& plan, const std::int64_t* sums, PixelRow<std::uint8_t> row) {
  const KernelOperation& op = plan.op;
  const auto [multiplier, shift] = plan.global_scale;
  const OutputClamp clamp = plan.clamp;
  const std::array addends = {
      static_cast<std::int64_t>(rounding_addend(false, shift, op.rounding, first_rounding_bit(op))),
      static_cast<std::int64_t>(rounding_addend(true, shift, op.rounding, first_rounding_bit(op)))};
  const int width = op.ofm.shape.width;
  for (int x = 0; x < width; ++x) {
    const std::int64_t scaled = (sums[x] * multiplier + addends[sums[x] < 0 ? 1 : 0]) >> shift;
    store_unaligned(row.first + x * row.pixel_step, static_cast<Output>(clamp(scaled)));
  }
}

}  // namespace

bool has_shortcut(const KernelPlan& plan) {
  const KernelOperation& op = plan.op;
  return op.activation.function == Activation::Function::Clamp && !plan.overlaps_input &&
         op.ofm.shape.elements() > 1 && is_one_tile(op.ifm, plan.ifm) &&
         is_one_tile(op.ofm, plan.ofm) && has_ascending_pixels(op.ofm) &&
         (is_plain_product(plan) ||
          (is_plain_sum(plan) && plan.global_scale.multiplier <= 1U << 31 &&
           plan.global_scale.shift < 62));
}

bool Kernel::run_in_memory(Block& scratch) const {
  const KernelPlan& plan = *plan_;
  if (!plan.has_shortcut) return false;
  const KernelOperation& op = plan.op;
  const auto [height, width, depth] = op.ofm.shape;
  scratch.accumulators.reserve(width * sizeof(std::int64_t));
  auto* const sums = scratch.accumulators.data<std::int64_t>();
  for (int y = 0; y < height; ++y) {
    const PixelRow input = row_in_memory<const std::uint8_t>(op.ifm, ifm_[0], y);
    const PixelRow output = row_in_memory(op.ofm, ofm_[0], y);
    if (op.kind == OpKind::Mul) {
      plan.simd->multiply_row[op.ifm.type == DataType::Int8 ? 0 : element_bytes(op.ifm.type)](
          {input, row_in_memory<const std::uint8_t>(op.ifm2, ifm2_[0], y), output, width, depth,
           op.ifm.zero_point, op.ifm2.zero_point});
      continue;
    }
    const int channels = op.ifm.shape.depth;
    plan.simd->add_channels[2]({input, width, channels, -plan.coding.zero * channels, sums});
    // The stages report an overflow. They write the rows so far again, with the same bytes.
    std::uint64_t beyond_32_bits = 0;
    for (int x = 0; x < width; ++x)
      beyond_32_bits |= static_cast<std::uint64_t>(sums[x] - INT32_MIN) >> 32;
    if (beyond_32_bits != 0) return false;
    const int size = element_bytes(op.ofm.type);
    if (size == 1) store_scaled<std::uint8_t>(plan, sums, output);
    if (size == 2) store_scaled<std::uint16_t>(plan, sums, output);
    if (size == 4) store_scaled<std::uint32_t>(plan, sums, output);
  }
  return true;
}

}  // namespace npusim
