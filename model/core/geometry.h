// Which elements and bytes an operation touches, and in which order.
#pragma once

#include <npusim/model/memory.h>
#include <npusim/model/operation.h>

#include <algorithm>
#include <array>
#include <cstdint>

namespace npusim {

// Elements of a feature map: a corner and a size.
struct Box {
  int y = 0;
  int x = 0;
  int c = 0;
  int height = 0;
  int width = 0;
  int depth = 0;

  static Box whole(const Shape3& shape) {
    return {0, 0, 0, shape.height, shape.width, shape.depth};
  }
  bool empty() const { return height <= 0 || width <= 0 || depth <= 0; }
  std::int64_t pixels() const { return std::int64_t{height} * width; }
  std::int64_t elements() const { return pixels() * depth; }
  bool operator==(const Box&) const = default;
};

Box intersection(const Box& a, const Box& b);

// The OFM blocks in the hardware's order: depth first, then across, then down.
class BlockGrid {
 public:
  BlockGrid(const Shape3& ofm, const Shape3& block);
  explicit BlockGrid(const KernelOperation& op) : BlockGrid(op.ofm.shape, op.block) {}

  const Shape3& counts() const { return counts_; }
  std::int64_t size() const { return counts_.elements(); }
  Box operator[](std::int64_t index) const;  // clipped to the OFM

 private:
  Shape3 ofm_;
  Shape3 block_;
  Shape3 counts_;
};

// The IFM's shape in memory, which no register gives: it follows from the OFM and the window.
// `ifm_depth` counts only for operations that reduce depth.
Shape3 derive_ifm_shape(OpKind kind, const Shape3& ofm, const Window& window, int ifm_depth);
// The IFM elements in memory that the outputs of `ofm_box` depend on. Empty if all is padding.
Box ifm_box(const KernelOperation& op, const Box& ofm_box);
Box ifm2_box(const KernelOperation& op, const Box& ofm_box);

// The two inputs that an output of a resize lies between, and the weight of the second. The first's
// is the denominator less that.
struct ResizeTap {
  int first = 0;
  int second = 0;
  int weight = 0;
};
ResizeTap resize_tap(const ResizeAxis& axis, int output, int input_size);

// For each of memory's axes, the operation's axis that lies along it: 0 for y, 1 for x, 2 for c.
constexpr std::array<int, 3> stored_axes(AxisOrder order) {
  constexpr std::array<std::array<int, 3>, 6> kAxes = {
      {{0, 1, 2}, {1, 0, 2}, {0, 2, 1}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}}};
  return kAxes[static_cast<std::size_t>(order)];
}
// Where the box lies in map.stored().
Box stored_box(const FeatureMap& map, const Box& box);

// The part of a map that lies in tile 0 to 3. May be empty. This and the next take no rearranged
// map.
Box tile_box(const FeatureMap& map, int tile);
// The lowest and highest byte of a box that is not empty and lies in one tile.
ByteRange tile_bounds(const FeatureMap& map, const Box& box);
// The same for any box and map; empty for an empty box, or a map that is not in memory.
ByteRange bounds(const FeatureMap& map, const Box& box);
// Until its indices are read, an indexed side may reach every row that they could name.
ByteRange bounds(const DmaOperation& dma, const DmaSide& side);
// The bytes of the index; empty if there is none.
ByteRange index_bytes(const DmaOperation& dma);

// Calls visit(ByteRange) for runs of bytes that together are exactly the box's elements. Pixels
// that follow each other in memory form one run. A map that is not in memory has none.
template <typename Visit>
void for_each_run(const FeatureMap& map, const Box& box, Visit&& visit) {
  if (!map.in_memory()) return;
  if (map.rearranged()) return for_each_run(map.stored(), stored_box(map, box), visit);
  const std::int64_t size = element_bytes(map.type);
  for (int tile = 0; tile < 4; ++tile) {
    const Box part = intersection(box, tile_box(map, tile));
    if (part.empty()) continue;
    for (int y = part.y; y < part.y + part.height; ++y) {
      for (int c = part.c, end = part.c + part.depth; c < end;) {
        const int next = map.layout == Layout::Nhwc ? end : std::min(end, (c | 15) + 1);
        const std::int64_t bytes = (next - c) * size;
        std::uint64_t address = map.address(y, part.x, c);
        if (map.stride_x == bytes) {
          visit(ByteRange{address, address + bytes * part.width});
        } else {
          for (int x = 0; x < part.width; ++x, address += map.stride_x) {
            visit(ByteRange{address, address + bytes});
          }
        }
        c = next;
      }
    }
  }
}

inline std::uint64_t window_taps(const Window& window) {
  return static_cast<std::uint64_t>(window.taps_y()) * window.taps_x();
}
// Multiply-accumulates that contribute to a result; 0 for operations that need no MAC array.
std::uint64_t useful_macs(const KernelOperation& op);

}  // namespace npusim
