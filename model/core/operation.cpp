#include <npusim/model/operation.h>

#include "model/base/integers.h"
#include "model/core/geometry.h"

namespace npusim {

FeatureMap FeatureMap::dense(int region, std::uint64_t offset, DataType type, Shape3 shape,
                             Layout layout) {
  FeatureMap map{.region = {region}, .type = type, .layout = layout, .shape = shape};
  map.tile_offsets[0] = offset;
  const std::int64_t size = element_bytes(type);
  if (layout == Layout::Nhwc) {
    map.stride_c = size;
    map.stride_x = size * shape.depth;
    map.stride_y = map.stride_x * shape.width;
  } else {
    map.stride_x = size * kBrickDepth;
    map.stride_c = map.stride_x * shape.width;
    map.stride_y = map.stride_c * ceil_div(shape.depth, kBrickDepth);
  }
  return map;
}

FeatureMap FeatureMap::stored() const {
  const std::array sizes = {shape.height, shape.width, shape.depth};
  const std::array<int, 3> axes = stored_axes(axis_order);
  FeatureMap map = *this;
  map.shape = {sizes[axes[0]], sizes[axes[1]], sizes[axes[2]]};
  map.axis_order = AxisOrder::Yxc;
  map.mirror = Mirror::None;
  return map;
}

std::array<int, 3> FeatureMap::stored_position(int y, int x, int c) const {
  const std::array mirrored = {mirror == Mirror::Y ? shape.height - 1 - y : y,
                               mirror == Mirror::X ? shape.width - 1 - x : x,
                               mirror == Mirror::C ? shape.depth - 1 - c : c};
  const std::array<int, 3> axes = stored_axes(axis_order);
  return {mirrored[axes[0]], mirrored[axes[1]], mirrored[axes[2]]};
}

std::string_view to_string(OpKind kind) {
  // clang-format off
  static constexpr std::array<std::string_view, 34> kNames = {
      "conv", "depthwise",
      "max-pool", "average-pool", "reduce-sum",
      "mul", "add", "sub", "min", "max", "lrelu", "abs", "clz", "shr", "shl",
      "matmul",
      "sum-pool", "min-pool", "no-pool", "argmax",
      "lsr", "div", "equal", "not-equal", "greater-equal", "greater", "and", "or", "xor", "not",
      "and-not",
      "resize-bilinear", "resize-replicate", "resize-nearest"};
  // clang-format on
  return kNames.at(static_cast<std::size_t>(kind));
}

int KernelOperation::table_bytes() const {
  if (!uses_table()) return 0;
  return element_bytes(output_range()) == 1 ? 256 * element_bytes(ofm.type) : 2048;
}

std::uint64_t DmaOperation::run_address(const DmaSide& side, int plane, int row) const {
  std::uint64_t row_pitch = bytes + (side.dimensions >= 2 ? row_skip : 0);
  std::uint64_t plane_pitch = side.dimensions == 3 ? rows * bytes + plane_skip : rows * row_pitch;
  if (side.strides) {
    row_pitch = side.strides->row;
    plane_pitch = side.strides->plane;
  }
  std::uint64_t place = row;
  if (side.indexed) {
    const std::uint64_t run = static_cast<std::uint64_t>(plane) * rows + row;
    place = run < indices.size() ? indices[run] : 0;
  }
  return (side.shram ? 0 : side.region.base) + side.offset + plane * plane_pitch +
         place * row_pitch;
}

std::uint32_t offset_of(const Command& command) {
  return std::visit([](const auto& action) { return action.offset; }, command);
}

std::string_view kind_name(const Command& command) {
  if (const auto* op = std::get_if<KernelOperation>(&command)) return to_string(op->kind);
  if (const auto* wait = std::get_if<Wait>(&command)) {
    return wait->queue == Wait::Queue::Dma ? "dma-wait" : "kernel-wait";
  }
  if (const auto* signal = std::get_if<Signal>(&command)) {
    constexpr std::array<std::string_view, 4> kNames = {"stop", "irq", "pmu-mask", "branch"};
    return kNames.at(static_cast<std::size_t>(signal->kind));
  }
  return "dma";
}

}  // namespace npusim
