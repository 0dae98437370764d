#include "conformance/fuzz/commands/scalar_memory.h"

namespace npusim::conformance {
namespace {

std::int64_t element_offset(const FeatureMap& map, int y, int x, int c) {
  int tile = 0;
  if (x >= map.width0) {
    tile = 1;
    x -= map.width0;
  }
  if (const int top_rows = tile == 0 ? map.height0 : map.height1; y >= top_rows) {
    tile += 2;
    y -= top_rows;
  }
  const auto pixel =
      static_cast<std::int64_t>(map.tile_offsets.at(tile)) + y * map.stride_y + x * map.stride_x;
  if (map.layout == Layout::Nhwc) return pixel + std::int64_t{c} * element_bytes(map.type);
  return pixel + c / 16 * map.stride_c + std::int64_t{c % 16} * element_bytes(map.type);
}

}  // namespace

Wide low_bits(Wide value, int bits) {
  const Wide rest = value & (power_of_two(bits) - 1);
  return rest >= power_of_two(bits - 1) ? rest - power_of_two(bits) : rest;
}

std::int64_t read_bytes(const std::vector<std::uint8_t>& bytes, std::int64_t at, int count,
                        bool with_sign) {
  std::int64_t value = 0;
  for (int i = 0; i < count; ++i) value += std::int64_t{bytes.at(at + i)} << (8 * i);
  return with_sign ? static_cast<std::int64_t>(low_bits(value, 8 * count)) : value;
}

std::vector<WindowTap> window_taps_at(const Window& w, const Shape3& outputs, int input_width,
                                      int y, int x) {
  const int rows = (outputs.height - 1) * w.stride_y + w.height - w.pad_top - w.pad_bottom;
  const int columns = (outputs.width - 1) * w.stride_x + w.width - w.pad_left - w.pad_right;
  const int factor = w.upscale == Upscale::None ? 1 : 2;
  std::vector<WindowTap> taps;
  int tap = 0;
  for (int dy = 0; dy < w.height; dy += w.dilation_y) {
    for (int dx = 0; dx < w.width; dx += w.dilation_x, ++tap) {
      const int u = y * w.stride_y + dy - w.pad_top;
      const int v = x * w.stride_x + dx - w.pad_left;
      if (u < 0 || u >= rows || v < 0 || v >= columns) continue;
      taps.push_back({tap, std::int64_t{u / factor} * input_width + v / factor});
      if (w.upscale == Upscale::Zeros && (u % 2 != 0 || v % 2 != 0)) taps.back().pixel.reset();
    }
  }
  return taps;
}

std::int64_t ScalarMemory::load(const FeatureMap& map, int y, int x, int c) const {
  return read_bytes(region(map.region.index), element_offset(map, y, x, c), element_bytes(map.type),
                    is_signed(map.type));
}

void ScalarMemory::store(const FeatureMap& map, int y, int x, int c, std::int64_t value) {
  const std::int64_t at = element_offset(map, y, x, c);
  for (int i = 0; i < element_bytes(map.type); ++i) {
    region(map.region.index).at(at + i) = static_cast<std::uint8_t>(value >> (8 * i));
  }
}

std::vector<std::int64_t> ScalarMemory::centred(const FeatureMap& map) const {
  std::vector<std::int64_t> values;
  values.reserve(map.shape.elements());
  for (int y = 0; y < map.shape.height; ++y) {
    for (int x = 0; x < map.shape.width; ++x) {
      for (int c = 0; c < map.shape.depth; ++c)
        values.push_back(load(map, y, x, c) - map.zero_point);
    }
  }
  return values;
}

}  // namespace npusim::conformance
