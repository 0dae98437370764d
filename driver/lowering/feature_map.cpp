#include "driver/lowering/feature_map.h"

#include "driver/lowering/loop_nest.h"
#include "driver/shapes/geometry.h"

namespace npusim::driver::lowering {

Geometry as_map(Geometry geometry) {
  while (geometry.shape.size() < 3) geometry = unsqueezed(geometry, 0);
  while (geometry.shape.size() > 3 && geometry.shape[0] == 1) geometry = selected(geometry, 0, 0);
  return geometry;
}

bool has_bricks(const Operand& operand) {
  const Geometry& geometry = operand.geometry;
  const int depth = rank_of(geometry.shape) - 1;
  return geometry.blocking == Blocking{depth, kBrickDepth} &&
         (geometry.shape[depth - 1] == 1 || geometry.strides[depth - 1] == kBrickDepth);
}

void place_map(FeatureMap& map, const Operand& operand) {
  const Geometry& geometry = operand.geometry;
  const std::int64_t size = element_bytes(operand.type);
  const Plane plane = {{geometry.shape[0], {geometry.strides[0] * size}},
                       {geometry.shape[1], {geometry.strides[1] * size}},
                       {static_cast<std::int64_t>(operand.base.offset) + geometry.offset * size}};
  plane.place(map, kOfm, operand, geometry.shape[2]);
  map.layout = geometry.blocking ? Layout::Nhcwb16 : Layout::Nhwc;
  if (!geometry.blocking) return;
  map.stride_x = kBrickDepth * size;
  map.stride_c = geometry.strides[2] * size;
  if (map.shape.height == 1) map.stride_y = map.stride_x * map.shape.width;
}

}  // namespace npusim::driver::lowering
