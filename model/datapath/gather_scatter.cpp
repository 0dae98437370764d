// The first and the last stage: between feature maps in memory and a block's bricks.
#include <algorithm>
#include <cstring>
#include <optional>
#include <vector>

#include "model/base/integers.h"
#include "model/base/unaligned.h"
#include "model/core/input_extent.h"
#include "model/datapath/plan.h"

namespace npusim {
namespace {

// Steps in bytes through bricks, rows and columns.
using Steps = std::array<std::int64_t, 3>;

// One side of a copy: the address of lane 0 of the first brick of the first pixel, as an offset
// because that lane need not exist.
struct BrickView {
  std::uint8_t* base;
  std::int64_t offset;
  Steps steps;
};

struct BrickCopy {
  BrickView to;
  BrickView from;
  Box box;  // only its channels and sizes count
  int element_size;
  std::uint32_t flip = 0;
  bool may_fill_gaps = false;  // the destination's unused lanes may be overwritten
};

// Copies a partial first brick, the whole bricks, and a partial last one.
[[gnu::always_inline]] inline void copy_bricks(const SimdTarget& simd, const BrickCopy& job) {
  const Box& box = job.box;
  for (int c = box.c, end = box.c + box.depth; c < end;) {
    const int lane = c & (kBrickDepth - 1);
    const int lanes = std::min(end - c, kBrickDepth - lane);
    const int bricks = lanes == kBrickDepth ? (end - c) / kBrickDepth : 1;
    const auto start = [&](const BrickView& view) {
      return view.base +
             (view.offset + ((c >> 4) - (box.c >> 4)) * view.steps[0] + lane * job.element_size);
    };
    StridedCopy copy{start(job.to),
                     start(job.from),
                     lanes * job.element_size,
                     {bricks, box.height, box.width},
                     job.to.steps,
                     job.from.steps,
                     job.flip};
    if (job.may_fill_gaps && job.to.steps[2] == job.from.steps[2]) {
      copy.run_bytes += (box.width - 1) * job.to.steps[2];
      copy.counts[2] = 1;
    }
    simd.copy(copy);
    c += lanes * bricks;
  }
}

// `part` lies in `tile`, whose first element is at `host`.
BrickView view_of_map(const FeatureMap& map, const Box& tile, std::uint8_t* host, const Box& part) {
  const std::int64_t brick_step =
      map.layout == Layout::Nhwc ? kBrickDepth * element_bytes(map.type) : map.stride_c;
  return {host,
          (part.c >> 4) * brick_step + (part.y - tile.y) * map.stride_y +
              (part.x - tile.x) * map.stride_x,
          {brick_step, map.stride_y, map.stride_x}};
}

BrickView view_of_tile(const TileLayout& tile, int size, AlignedBuffer& buffer, int row,
                       int column) {
  const std::int64_t pixel = std::int64_t{tile.pixel_pitch} * size;
  return {buffer.data(),
          (std::int64_t{row} * tile.columns + column) * pixel,
          {tile.brick_pitch() * size, tile.columns * pixel, pixel}};
}

void fill_elements(std::uint8_t* bytes, std::int64_t count, int size, std::int64_t value) {
  if (size == 1) {
    std::memset(bytes, static_cast<std::uint8_t>(value), count);
    return;
  }
  // The last 16 bytes may run into the buffer's slack.
  const std::uint64_t element = static_cast<std::uint64_t>(value) & (UINT64_MAX >> (64 - 8 * size));
  const std::uint64_t pattern = element * (UINT64_MAX / (UINT64_MAX >> (64 - 8 * size)));
  for (std::int64_t i = 0; i < count * size; i += kBrickDepth) {
    store_unaligned(bytes + i, pattern);
    store_unaligned(bytes + i + 8, pattern);
  }
}

TileLayout tile_layout(const KernelPlan& plan, const Box& box) {
  const KernelOperation& op = plan.op;
  if (is_resize(op.kind)) return tile_of(ifm_box(op, box));
  const int first = reduces_depth(op.kind) ? 0 : box.c & -kBrickDepth;
  const int end = reduces_depth(op.kind) ? op.ifm.shape.depth : box.c + box.depth;
  return {.rows = (box.height - 1) * op.window.stride_y + op.window.height,
          .columns = (box.width - 1) * op.window.stride_x + op.window.width,
          .bricks = ceil_div(end - first, kBrickDepth),
          .first_channel = first,
          .pixel_pitch = plan.pixel_pitch};
}

// The inputs in memory along one axis that land on a tile at scale * input + phase - origin.
std::pair<int, int> inputs_on_tile(int origin, int length, int upscaled_shift, int phase) {
  const int begin = (origin - phase + upscaled_shift) >> upscaled_shift;
  const int end = (origin + length - phase + upscaled_shift) >> upscaled_shift;
  return {begin, end - begin};
}

void gather_window(const KernelPlan& plan, const std::array<std::uint8_t*, 4>& hosts,
                   Block& block) {
  const KernelOperation& op = plan.op;
  const Window& window = op.window;
  const TileLayout& tile = block.tile;
  const int size = element_bytes(op.ifm.type);
  const int top = block.box.y * window.stride_y - window.pad_top;
  const int left = block.box.x * window.stride_x - window.pad_left;
  // Only padding lies beyond these, in tile coordinates.
  const int rows = std::min(tile.rows, input_rows(op.ofm.shape, window) - top);
  const int columns = std::min(tile.columns, input_columns(op.ofm.shape, window) - left);
  if (top < 0 || left < 0 || rows < tile.rows || columns < tile.columns ||
      window.upscale == Upscale::Zeros) {
    fill_elements(block.input.data(), tile.elements(), size, plan.pad_value);
  }

  const int shift = window.upscale != Upscale::None;
  const int phases = window.upscale == Upscale::Nearest ? 4 : 1;
  for (int phase = 0; phase < phases; ++phase) {
    const auto [y, height] = inputs_on_tile(top, rows, shift, phase / 2);
    const auto [x, width] = inputs_on_tile(left, columns, shift, phase % 2);
    const Box wanted = reduces_depth(op.kind)
                           ? Box{y, x, 0, height, width, op.ifm.shape.depth}
                           : Box{y, x, block.box.c, height, width, block.box.depth};
    for (int index = 0; index < plan.ifm.tiles; ++index) {
      const Box part = intersection(wanted, plan.ifm.boxes[index]);
      if (part.empty()) continue;
      BrickView to = view_of_tile(tile, size, block.input, (part.y << shift) + phase / 2 - top,
                                  (part.x << shift) + phase % 2 - left);
      to.steps[1] <<= shift;
      to.steps[2] <<= shift;
      copy_bricks(*plan.simd, {to, view_of_map(op.ifm, plan.ifm.boxes[index], hosts[index], part),
                               part, size, plan.coding.flip, shift == 0});
    }
  }
}

// Copies lane 0 of the first brick to every lane of its pixel.
void broadcast_channels(const TileLayout& tile, AlignedBuffer& buffer, int size) {
  const std::int64_t brick_bytes = tile.brick_pitch() * size;
  std::uint8_t* const first = buffer.data();
  for (std::uint8_t* pixel = first; pixel < first + brick_bytes; pixel += kBrickDepth * size) {
    fill_elements(pixel, kBrickDepth, size,
                  load_integer(pixel, size == 1   ? DataType::Int8
                                      : size == 2 ? DataType::Int16
                                                  : DataType::Int32));
  }
  for (int brick = 1; brick < tile.bricks; ++brick) {
    std::memcpy(first + brick * brick_bytes, first, brick_bytes);
  }
}

// An input that no window passes over.
struct PlainInput {
  const FeatureMap& map;
  const MapExtent& extent;
  const TileCoding& coding;
  std::optional<int> scalar;
  const std::array<std::uint8_t*, 4>& hosts;
};

// Fills the tile of `box` with the `wanted` elements. Axes on which they are fewer are broadcast.
void gather_plainly(const SimdTarget& simd, const PlainInput& input, const Box& wanted,
                    const Box& box, AlignedBuffer& buffer) {
  const TileLayout tile = tile_of(box);
  const int size = element_bytes(input.map.type);
  buffer.reserve(tile.elements() * size);
  if (input.scalar) {
    return fill_elements(buffer.data(), tile.elements(), size, *input.scalar + input.coding.offset);
  }
  for (int index = 0; index < input.extent.tiles; ++index) {
    Box part = intersection(wanted, input.extent.boxes[index]);
    if (part.empty()) continue;
    const BrickView to = view_of_tile(tile, size, buffer, part.y - wanted.y, part.x - wanted.x);
    BrickView from = view_of_map(input.map, input.extent.boxes[index], input.hosts[index], part);
    if (wanted.height < box.height) from.steps[1] = 0, part.height = box.height;
    if (wanted.width < box.width) from.steps[2] = 0, part.width = box.width;
    copy_bricks(simd, {to, from, part, size, input.coding.flip, true});
  }
  if (wanted.c != box.c || wanted.depth < box.depth) broadcast_channels(tile, buffer, size);
}

// For each of a stored part's three axes, where its elements lie among a block's outputs.
std::array<std::vector<std::int64_t>, 3> output_indices(const FeatureMap& map, const Box& box,
                                                        const Box& part) {
  const BrickLayout layout(box);
  const std::array sizes = {map.shape.height, map.shape.width, map.shape.depth};
  const std::array firsts = {part.y, part.x, part.c};
  const std::array counts = {part.height, part.width, part.depth};
  std::array<std::vector<std::int64_t>, 3> indices;
  for (int stored = 0; stored < 3; ++stored) {
    const int axis = stored_axes(map.axis_order)[stored];
    const bool mirrored = static_cast<int>(map.mirror) == axis + 1;
    std::array position = {box.y, box.x, layout.first_brick * kBrickDepth};
    indices[stored].reserve(counts[stored]);
    for (int i = firsts[stored]; i < firsts[stored] + counts[stored]; ++i) {
      position[axis] = mirrored ? sizes[axis] - 1 - i : i;
      indices[stored].push_back(layout.index(position[0], position[1], position[2]));
    }
  }
  return indices;
}

// `to` is the part's place in memory.
template <typename Element>
void scatter_elements(const BrickView& to, const Box& part,
                      const std::array<std::vector<std::int64_t>, 3>& indices,
                      const Element* outputs) {
  for (int y = 0; y < part.height; ++y) {
    for (int x = 0; x < part.width; ++x) {
      const Element* const from = outputs + indices[0][y] + indices[1][x];
      const std::int64_t pixel = to.offset + y * to.steps[1] + x * to.steps[2];
      for (int c = 0; c < part.depth; ++c) {
        const unsigned lane = part.c % kBrickDepth + c;
        const std::int64_t byte = std::int64_t{lane % kBrickDepth} * std::int64_t{sizeof(Element)};
        store_unaligned(to.base + (pixel + lane / kBrickDepth * to.steps[0] + byte),
                        from[indices[2][c]]);
      }
    }
  }
}

void scatter_rearranged(const KernelPlan& plan, const Block& block, const BrickView& to,
                        const Box& part) {
  const FeatureMap& map = plan.op.ofm;
  const int size = element_bytes(map.type);
  const auto indices = output_indices(map, block.box, part);
  if (stored_axes(map.axis_order)[2] == 2 && map.mirror != Mirror::C) {
    // Channels stay together, so this is a copy of bricks with other steps.
    const auto step = [&](int axis) {
      return indices[axis].size() > 1 ? (indices[axis][1] - indices[axis][0]) * size : 0;
    };
    const BrickView from{const_cast<std::uint8_t*>(block.output.data()),
                         (indices[0][0] + indices[1][0]) * size,
                         {block.box.pixels() * kBrickDepth * size, step(0), step(1)}};
    return copy_bricks(*plan.simd, {to, from, part, size});
  }
  switch (size) {
    case 1:
      return scatter_elements(to, part, indices, block.output.data<std::uint8_t>());
    case 2:
      return scatter_elements(to, part, indices, block.output.data<std::uint16_t>());
    case 4:
      return scatter_elements(to, part, indices, block.output.data<std::uint32_t>());
    default:
      return scatter_elements(to, part, indices, block.output.data<std::uint64_t>());
  }
}

}  // namespace

void Kernel::gather(const Box& box, Block& block) const {
  const KernelPlan& plan = *plan_;
  block.box = box;
  block.tile = tile_layout(plan, box);
  block.undefined.reset();
  block.input.reserve(block.tile.elements() * element_bytes(plan.op.ifm.type));
  // Reserved here so that a unit which replaces a stage can set values.
  const std::int64_t lanes = BrickLayout(box).lanes();
  block.accumulators.reserve(lanes * (plan.narrow ? 4 : 8));
  block.output.reserve(lanes * element_bytes(plan.op.ofm.type));
  const KernelOperation& op = plan.op;
  if (is_elementwise(op.kind) || is_resize(op.kind)) {
    const Box wanted = ifm_box(op, box);
    gather_plainly(*plan.simd, {op.ifm, plan.ifm, plan.coding, op.ifm_scalar, ifm_}, wanted,
                   is_resize(op.kind) ? wanted : box, block.input);
  } else if (op.kind != OpKind::NoPool) {
    gather_window(plan, ifm_, block);
  }
  if (is_binary(op.kind) || op.has_ifm2_map()) {
    const Box wanted = ifm2_box(op, box);
    gather_plainly(*plan.simd, {op.ifm2, plan.ifm2, plan.coding2, op.ifm2_scalar, ifm2_}, wanted,
                   op.kind == OpKind::MatMul ? wanted : box,
                   is_binary(op.kind) ? block.input2 : block.mac_operand);
  }
}

void Kernel::scatter(const Block& block) const {
  const KernelPlan& plan = *plan_;
  const Box& box = block.box;
  const int size = element_bytes(plan.op.ofm.type);
  const std::int64_t pixel = std::int64_t{kBrickDepth} * size;
  const bool rearranged = plan.op.ofm.rearranged();
  const Box stored = rearranged ? stored_box(plan.op.ofm, box) : box;
  if (result_flag_ != nullptr) *result_flag_ = (*block.output.data() & 1) != 0;
  for (int index = 0; index < plan.ofm.tiles; ++index) {
    const Box part = intersection(stored, plan.ofm.boxes[index]);
    if (part.empty()) continue;
    const BrickView to = view_of_map(plan.op.ofm, plan.ofm.boxes[index], ofm_[index], part);
    if (rearranged) {
      scatter_rearranged(plan, block, to, part);
      continue;
    }
    const BrickView from{const_cast<std::uint8_t*>(block.output.data()),
                         ((part.y - box.y) * box.width + part.x - box.x) * pixel,
                         {box.pixels() * pixel, box.width * pixel, pixel}};
    copy_bricks(*plan.simd, {to, from, part, size});
  }
}

}  // namespace npusim
