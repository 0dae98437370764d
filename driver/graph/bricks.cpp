#include "driver/graph/bricks.h"

#include "model/base/integers.h"

namespace npusim::driver::graph {

std::optional<FeatureMap> in_bricks(const FeatureMap& map, const PlanBuffer& buffer) {
  const std::int64_t element = element_bytes(buffer.type);
  const std::int64_t pixel = element * buffer.shape.depth;
  const std::int64_t row = pixel * buffer.shape.width;
  const auto offset = static_cast<std::int64_t>(map.tile_offsets[0]);
  const std::int64_t x = offset % row / pixel;
  const std::int64_t c = offset % pixel / element;
  const Shape3& shape = map.shape;
  // Whether the hardware reads STRIDE_X for bricks is unknown, so pixels must be neighbours.
  if (map.layout != Layout::Nhwc || map.rearranged() || element_bytes(map.type) != element ||
      map.width0 < shape.width || map.height0 < shape.height || c % kBrickDepth != 0 ||
      c + shape.depth > buffer.shape.depth || x + shape.width > buffer.shape.width ||
      (shape.width > 1 && map.stride_x != pixel) || (shape.height > 1 && map.stride_y % row != 0)) {
    return std::nullopt;
  }
  const FeatureMap whole = FeatureMap::dense(0, 0, buffer.type, buffer.shape, Layout::Nhcwb16);
  FeatureMap result = map;
  result.layout = Layout::Nhcwb16;
  result.tile_offsets = {static_cast<std::uint64_t>(
      offset / row * whole.stride_y + c / kBrickDepth * whole.stride_c + x * whole.stride_x)};
  result.stride_x = whole.stride_x;
  result.stride_c = whole.stride_c;
  result.stride_y = whole.stride_y * (shape.height > 1 ? map.stride_y / row : 1);
  return result;
}

std::uint64_t bytes_in_bricks(const PlanBuffer& buffer) {
  return buffer.bytes / buffer.shape.depth * round_up(buffer.shape.depth, kBrickDepth);
}

void find_brick_sites(Plan& plan) {
  std::vector<bool> possible(plan.buffers.size(), true);
  for (const PlanStep& step : plan.steps) {
    if (const auto* dma = std::get_if<DmaOperation>(&step.work)) {
      possible[dma->source.region.index] = false;
      possible[dma->destination.region.index] = false;
      continue;
    }
    const KernelOperation& op = std::get<Task>(step.work).operation;
    for_each_map(op, [&](const FeatureMap& map) {
      if (!in_bricks(map, plan.buffers[map.region.index])) possible[map.region.index] = false;
    });
    // The hardware may write the rest of a brick, so a write must not end inside a shared one.
    const PlanBuffer& written = plan.buffers[op.ofm.region.index];
    const std::uint64_t end =
        op.ofm.tile_offsets[0] / element_bytes(written.type) + op.ofm.shape.depth;
    if (op.ofm.shape.depth % kBrickDepth != 0 && end % written.shape.depth != 0) {
      possible[op.ofm.region.index] = false;
    }
  }
  for (int site = static_cast<int>(plan.sites.size()) - 1; site >= 0; --site) {
    const int index = plan.sites[site].buffer;
    PlanBuffer& buffer = plan.buffers[index];
    // With one pixel in a row or one brick in a pixel, NHWC is as good and no larger.
    if (possible[index] && !buffer.seen_by_host && buffer.shape.width > 1 &&
        buffer.shape.depth > kBrickDepth) {
      buffer.brick_site = site;
    }
  }
}

}  // namespace npusim::driver::graph
