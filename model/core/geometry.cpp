#include "model/core/geometry.h"

#include <utility>

#include "model/base/integers.h"
#include "model/core/input_extent.h"

namespace npusim {
namespace {

// The first input in memory, and the count, that outputs [first, first + count) depend on.
std::pair<int, int> input_span(int first, int count, int stride, int kernel, int pad, int extent,
                               Upscale upscale) {
  int begin = std::max(0, first * stride - pad);
  int end = std::min(extent, (first + count - 1) * stride + kernel - pad);
  if (upscale != Upscale::None && begin < end) {
    begin = (begin + (upscale == Upscale::Zeros)) / 2;
    end = (end + 1) / 2;
  }
  return {begin, std::max(0, end - begin)};
}

// Addresses are compared as signed numbers, so that one below zero stays the lowest.
struct Hull {
  std::int64_t low = INT64_MAX;
  std::int64_t high = INT64_MIN;

  void add(std::uint64_t begin, std::uint64_t bytes) {
    low = std::min(low, static_cast<std::int64_t>(begin));
    high = std::max(high, static_cast<std::int64_t>(begin + bytes));
  }
  void extend(std::int64_t distance) { (distance < 0 ? low : high) += distance; }
  ByteRange range() const {
    if (low > high) return {};
    return {static_cast<std::uint64_t>(low), static_cast<std::uint64_t>(high)};
  }
};

}  // namespace

Box intersection(const Box& a, const Box& b) {
  Box box{std::max(a.y, b.y), std::max(a.x, b.x), std::max(a.c, b.c)};
  box.height = std::min(a.y + a.height, b.y + b.height) - box.y;
  box.width = std::min(a.x + a.width, b.x + b.width) - box.x;
  box.depth = std::min(a.c + a.depth, b.c + b.depth) - box.c;
  return box.empty() ? Box{} : box;
}

BlockGrid::BlockGrid(const Shape3& ofm, const Shape3& block)
    : ofm_(ofm),
      block_(block),
      counts_{ceil_div(ofm.height, block.height), ceil_div(ofm.width, block.width),
              ceil_div(ofm.depth, block.depth)} {}

Box BlockGrid::operator[](std::int64_t index) const {
  const std::int64_t place = index / counts_.depth;
  const int y = static_cast<int>(place / counts_.width) * block_.height;
  const int x = static_cast<int>(place % counts_.width) * block_.width;
  const int c = static_cast<int>(index % counts_.depth) * block_.depth;
  return {y,
          x,
          c,
          std::min(block_.height, ofm_.height - y),
          std::min(block_.width, ofm_.width - x),
          std::min(block_.depth, ofm_.depth - c)};
}

Shape3 derive_ifm_shape(OpKind kind, const Shape3& ofm, const Window& w, int ifm_depth) {
  if (is_elementwise(kind)) return ofm;
  const int halve = w.upscale != Upscale::None;
  const int rows = input_rows(ofm, w);
  const int columns = input_columns(ofm, w);
  return {(rows + halve) >> halve, (columns + halve) >> halve,
          reduces_depth(kind) ? ifm_depth : ofm.depth};
}

Box ifm_box(const KernelOperation& op, const Box& ofm_box) {
  if (is_elementwise(op.kind)) return ofm_box;
  const Window& w = op.window;
  const Shape3& ofm = op.ofm.shape;
  const auto [y, height] = input_span(ofm_box.y, ofm_box.height, w.stride_y, w.height, w.pad_top,
                                      input_rows(ofm, w), w.upscale);
  const auto [x, width] = input_span(ofm_box.x, ofm_box.width, w.stride_x, w.width, w.pad_left,
                                     input_columns(ofm, w), w.upscale);
  if (height == 0 || width == 0) return {};
  if (reduces_depth(op.kind)) return {y, x, 0, height, width, op.ifm.shape.depth};
  return {y, x, ofm_box.c, height, width, ofm_box.depth};
}

Box ifm2_box(const KernelOperation& op, const Box& ofm_box) {
  if (!op.reads_ifm2()) return {};
  Box box = ofm_box;
  if (op.ifm2.shape.height == 1) box.y = 0, box.height = 1;
  if (op.ifm2.shape.width == 1) box.x = 0, box.width = 1;
  if (op.ifm2.shape.depth == 1) box.c = 0, box.depth = 1;
  return box;
}

Box tile_box(const FeatureMap& map, int tile) {
  const bool right = tile % 2 == 1;
  const bool low = tile >= 2;
  const int column = std::min(map.width0, map.shape.width);
  const int row = std::min(right ? map.height1 : map.height0, map.shape.height);
  return {low ? row : 0,
          right ? column : 0,
          0,
          low ? map.shape.height - row : row,
          right ? map.shape.width - column : column,
          map.shape.depth};
}

ByteRange tile_bounds(const FeatureMap& map, const Box& box) {
  const std::uint64_t size = element_bytes(map.type);
  const int last = box.c + box.depth - 1;
  Hull hull;
  // A brick stride of any sign puts the extremes at an end of one of the outer two bricks.
  for (const int c : {box.c, std::min(last, box.c | 15), std::min(last, (box.c | 15) + 1),
                      std::max(box.c, (last & ~15) - 1), std::max(box.c, last & ~15), last}) {
    hull.add(map.address(box.y, box.x, c), size);
  }
  hull.extend((box.height - 1) * map.stride_y);
  hull.extend((box.width - 1) * map.stride_x);
  return hull.range();
}

ByteRange bounds(const FeatureMap& map, const Box& box) {
  Hull hull;
  for (int tile = 0; tile < 4; ++tile) {
    const Box part = intersection(box, tile_box(map, tile));
    if (part.empty()) continue;
    const ByteRange range = tile_bounds(map, part);
    hull.add(range.begin, range.size());
  }
  return hull.range();
}

ByteRange bounds(const DmaOperation& dma, const DmaSide& side) {
  if (dma.total_bytes() == 0) return {};
  Hull hull;
  for (const int plane : {0, dma.planes - 1}) {
    for (const int row : {0, dma.rows - 1}) hull.add(dma.run_address(side, plane, row), dma.bytes);
  }
  return hull.range();
}

std::uint64_t useful_macs(const KernelOperation& op) {
  if (is_elementwise(op.kind)) return 0;
  return saturating_product(
      op.ofm.shape.elements(),
      window_taps(op.window) * (reduces_depth(op.kind) ? op.ifm.shape.depth : 1));
}

}  // namespace npusim
