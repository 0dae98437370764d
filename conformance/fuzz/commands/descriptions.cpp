#include "conformance/fuzz/commands/descriptions.h"

#include <fmt/format.h>

namespace npusim::conformance {

std::string describe_map(const FeatureMap& map) {
  std::string tiles;
  if (map.width0 < map.shape.width || map.height0 < map.shape.height) {
    tiles = fmt::format(" tiles({},{},{})", map.width0, map.height0, map.height1);
  }
  return fmt::format("{}[{}x{}x{}] zp={} {} strides({},{},{}){} r{}+{}", to_string(map.type),
                     map.shape.height, map.shape.width, map.shape.depth, map.zero_point,
                     name_from(kLayoutNames, map.layout), map.stride_y, map.stride_x, map.stride_c,
                     tiles, map.region.index, map.tile_offsets[0]);
}

std::string describe_window(const Window& w) {
  return fmt::format("kernel={}x{} stride={}x{} dilation={}x{} pads({},{},{},{}) upscale={}",
                     w.height, w.width, w.stride_y, w.stride_x, w.dilation_y, w.dilation_x,
                     w.pad_top, w.pad_left, w.pad_bottom, w.pad_right,
                     name_from(kUpscaleNames, w.upscale));
}

}  // namespace npusim::conformance
