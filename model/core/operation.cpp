#include <npusim/model/operation.h>

#include "model/base/integers.h"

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

std::string_view to_string(OpKind kind) {
  constexpr std::array<std::string_view, 15> kNames = {
      "conv", "depthwise", "max-pool", "average-pool", "reduce-sum", "mul", "add", "sub",
      "min",  "max",       "lrelu",    "abs",          "clz",        "shr", "shl"};
  return kNames.at(static_cast<std::size_t>(kind));
}

int KernelOperation::table_bytes() const {
  if (!uses_table()) return 0;
  return element_bytes(output_range()) == 1 ? 256 * element_bytes(ofm.type) : 2048;
}

std::uint64_t DmaOperation::run_address(const DmaSide& side, int plane, int row) const {
  const std::uint64_t row_pitch = bytes + (side.dimensions >= 2 ? row_skip : 0);
  const std::uint64_t plane_pitch =
      side.dimensions == 3 ? rows * bytes + plane_skip : rows * row_pitch;
  return (side.shram ? 0 : side.region.base) + side.offset + plane * plane_pitch + row * row_pitch;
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
    constexpr std::array<std::string_view, 3> kNames = {"stop", "irq", "pmu-mask"};
    return kNames.at(static_cast<std::size_t>(signal->kind));
  }
  return "dma";
}

}  // namespace npusim
