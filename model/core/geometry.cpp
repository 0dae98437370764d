#include "model/core/geometry.h"

#include <cstdlib>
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

// An axis of size 1 serves every output.
Box broadcast_box(const Shape3& operand, Box box) {
  if (operand.height == 1) box.y = 0, box.height = 1;
  if (operand.width == 1) box.x = 0, box.width = 1;
  if (operand.depth == 1) box.c = 0, box.depth = 1;
  return box;
}

Box resized_box(const KernelOperation& op, const Box& box) {
  const Shape3& ifm = op.ifm.shape;
  const int top = resize_tap(op.resize_y, box.y, ifm.height).first;
  const int left = resize_tap(op.resize_x, box.x, ifm.width).first;
  const int bottom = resize_tap(op.resize_y, box.y + box.height - 1, ifm.height).second;
  const int right = resize_tap(op.resize_x, box.x + box.width - 1, ifm.width).second;
  return {top, left, box.c, bottom - top + 1, right - left + 1, box.depth};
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
  if (op.ifm.storage == MapStorage::None) return {};
  if (is_elementwise(op.kind)) {
    const bool may_broadcast = op.operand_scaling.mode == OperandScaling::Mode::Each;
    return may_broadcast ? broadcast_box(op.ifm.shape, ofm_box) : ofm_box;
  }
  if (is_resize(op.kind)) return resized_box(op, ofm_box);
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
  if (!op.has_ifm2_map()) return {};
  if (op.kind == OpKind::MatMul) return {0, ofm_box.c, 0, 1, ofm_box.depth, op.ifm.shape.depth};
  return broadcast_box(op.ifm2.shape, ofm_box);
}

ResizeTap resize_tap(const ResizeAxis& axis, int output, int input_size) {
  const std::int64_t position = std::int64_t{output} * axis.step + axis.offset;
  const std::int64_t weight = (position % axis.denominator + axis.denominator) % axis.denominator;
  const std::int64_t before = (position - weight) / axis.denominator;
  const auto inside = [&](std::int64_t index) {
    return static_cast<int>(std::clamp<std::int64_t>(index, 0, input_size - 1));
  };
  return {inside(before), inside(before + 1), static_cast<int>(weight)};
}

Box stored_box(const FeatureMap& map, const Box& box) {
  if (box.empty()) return {};
  const std::array a = map.stored_position(box.y, box.x, box.c);
  const std::array b =
      map.stored_position(box.y + box.height - 1, box.x + box.width - 1, box.c + box.depth - 1);
  return {std::min(a[0], b[0]),      std::min(a[1], b[1]),      std::min(a[2], b[2]),
          std::abs(a[0] - b[0]) + 1, std::abs(a[1] - b[1]) + 1, std::abs(a[2] - b[2]) + 1};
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
  if (!map.in_memory()) return {};
  if (map.rearranged()) return bounds(map.stored(), stored_box(map, box));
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
  if (side.indexed && !dma.indices.empty()) {
    for (int plane = 0; plane < dma.planes; ++plane) {
      for (int row = 0; row < dma.rows; ++row) {
        hull.add(dma.run_address(side, plane, row), dma.bytes);
      }
    }
    return hull.range();
  }
  for (const int plane : {0, dma.planes - 1}) {
    for (const int row : {0, dma.rows - 1}) hull.add(dma.run_address(side, plane, row), dma.bytes);
  }
  if (side.indexed && side.strides && dma.index) hull.extend(side.strides->row * dma.index->max);
  return hull.range();
}

ByteRange index_bytes(const DmaOperation& dma) {
  if (!dma.index || dma.total_bytes() == 0) return {};
  const std::uint64_t address = dma.index->region.base + dma.index->offset;
  return {address, address + sizeof(std::uint32_t) * dma.rows * dma.planes};
}

std::uint64_t useful_macs(const KernelOperation& op) {
  if (is_elementwise(op.kind) || is_resize(op.kind) || op.kind == OpKind::NoPool) return 0;
  return saturating_product(
      op.ofm.shape.elements(),
      window_taps(op.window) * (reduces_depth(op.kind) ? op.ifm.shape.depth : 1));
}

}  // namespace npusim
