#include "driver/codegen/pieces.h"

#include <fmt/format.h>
#include <npusim/model/error.h>

#include <algorithm>

#include "driver/codegen/multiplier.h"
#include "driver/codegen/target.h"
#include "model/core/geometry.h"

namespace npusim::driver {
namespace {

bool is_tiled(const FeatureMap& map) {
  if (map.rearranged()) return is_tiled(map.stored());
  const auto splits = [](int at, int size) { return at < std::min(size, kMaxExtent); };
  return splits(map.width0, map.shape.width) || splits(map.height0, map.shape.height);
}

void check_task_window(const Window& window) {
  if (std::min({window.height, window.width, window.stride_y, window.stride_x, window.dilation_y,
                window.dilation_x}) < 1 ||
      std::min({window.pad_top, window.pad_left, window.pad_bottom, window.pad_right}) < 0) {
    throw Error("a window's extents, strides and dilations must be positive, and no pad negative");
  }
}

void check_task_filter(const KernelOperation& op, const std::optional<Filter>& filter) {
  if (has_weights(op.kind) != filter.has_value()) {
    throw Error(fmt::format("{} {} filter", to_string(op.kind), filter ? "takes no" : "needs a"));
  }
  if (!filter) return;
  const Shape3& taps = filter->taps();
  const Shape given = {std::ssize(filter->channels()), taps.height, taps.width, taps.depth};
  const Shape needed = {op.ofm.shape.depth, op.window.taps_y(), op.window.taps_x(),
                        op.kind == OpKind::Conv ? op.ifm.shape.depth : 1};
  if (given != needed) {
    throw Error(fmt::format("this {} needs a filter of shape {}, not {}", to_string(op.kind),
                            shape_string(needed), shape_string(given)));
  }
}

void check_broadcast_operand(const Shape3& ifm2, const Shape3& ofm) {
  const auto fits = [](int size, int whole) { return size == 1 || size == whole; };
  if (!fits(ifm2.height, ofm.height) || !fits(ifm2.width, ofm.width) ||
      !fits(ifm2.depth, ofm.depth)) {
    throw Error(fmt::format("an IFM2 of {}x{}x{} does not broadcast to an OFM of {}x{}x{}",
                            ifm2.height, ifm2.width, ifm2.depth, ofm.height, ofm.width, ofm.depth));
  }
}

// A task is one whole operation, from memory to memory.
void check_task_stands_alone(const KernelOperation& op) {
  if (op.continues_chain() || !op.writes_ofm() || op.accumulator_start == AccumulatorStart::Kept) {
    throw Error(
        "a task cannot be chained or keep its accumulators; a StreamWriter's operations can");
  }
  if (!has_weights(op.kind) && op.scaling == Scaling::Records) {
    throw Error("only a task with a filter has scale records");
  }
}

void check_second_input(const KernelOperation& op) {
  const Shape3& ifm2 = op.ifm2.shape;
  if (is_binary(op.kind)) return check_broadcast_operand(ifm2, op.ofm.shape);
  const Shape3 needed =
      op.kind == OpKind::MatMul ? Shape3{1, op.ofm.shape.depth, op.ifm.shape.depth} : op.ofm.shape;
  if (ifm2 == needed) return;
  throw Error(fmt::format("this {} needs an IFM2 of {}x{}x{}, not {}x{}x{}", to_string(op.kind),
                          needed.height, needed.width, needed.depth, ifm2.height, ifm2.width,
                          ifm2.depth));
}

// A tiled map is cropped in depth only.
void crop_map(FeatureMap& map, const Box& part) {
  const Box box = stored_box(map, part);
  if ((map.layout == Layout::Nhcwb16 && box.c % kBrickDepth != 0) ||
      (is_tiled(map) && (box.y != 0 || box.x != 0))) {
    throw Error("a transposed or mirrored OFM cannot be split inside its bricks or tiles");
  }
  const std::int64_t channels = map.layout == Layout::Nhwc
                                    ? std::int64_t{box.c} * element_bytes(map.type)
                                    : box.c / kBrickDepth * map.stride_c;
  const int tiles = is_tiled(map) ? 4 : 1;
  for (int tile = 0; tile < tiles; ++tile) {
    map.tile_offsets.at(tile) += box.y * map.stride_y + box.x * map.stride_x + channels;
  }
  map.shape = {part.height, part.width, part.depth};
}

struct AxisCrop {
  int first;  // input row or column
  int pad_before;
  int pad_after;
};

AxisCrop crop_axis(int first, int count, int total, int stride, int before, int after) {
  const std::int64_t start = std::int64_t{first} * stride - before;
  const std::int64_t unused = std::int64_t{total - first - count} * stride;
  return {static_cast<int>(std::max<std::int64_t>(start, 0)),
          static_cast<int>(std::max<std::int64_t>(-start, 0)),
          static_cast<int>(std::max<std::int64_t>(after - unused, 0))};
}

KernelOperation crop_operation(const KernelOperation& whole, const Box& box) {
  KernelOperation op = whole;
  if (box == Box::whole(whole.ofm.shape)) return op;
  Window& window = op.window;
  const AxisCrop rows = crop_axis(box.y, box.height, whole.ofm.shape.height, window.stride_y,
                                  window.pad_top, window.pad_bottom);
  const AxisCrop columns = crop_axis(box.x, box.width, whole.ofm.shape.width, window.stride_x,
                                     window.pad_left, window.pad_right);
  window.pad_top = rows.pad_before;
  window.pad_bottom = rows.pad_after;
  window.pad_left = columns.pad_before;
  window.pad_right = columns.pad_after;
  if (op.kind == OpKind::AveragePool && op.scaling == Scaling::Usual && whole.window.padded() &&
      !window.padded()) {
    // Only a padded average divides by itself.
    op.ofm_scale = reciprocal_scale(std::int64_t{window.height} * window.width);
    op.rounding = Rounding::Natural;
  }
  crop_map(op.ofm, box);
  const Shape3 ifm = derive_ifm_shape(op.kind, op.ofm.shape, window, op.ifm.shape.depth);
  if (is_elementwise(op.kind) && op.reads_ifm()) {
    crop_map(op.ifm, ifm_box(whole, box));
  } else if (is_resize(op.kind)) {
    crop_map(op.ifm, {0, 0, box.c, op.ifm.shape.height, op.ifm.shape.width, box.depth});
  } else if (op.reads_ifm()) {
    crop_map(op.ifm, {rows.first, columns.first, reduces_depth(op.kind) ? 0 : box.c, ifm.height,
                      ifm.width, ifm.depth});
  }
  if (op.reads_ifm2()) crop_map(op.ifm2, ifm2_box(whole, box));
  return op;
}

Shape3 piece_shape(const KernelOperation& op, const Schedule& schedule) {
  if (schedule.stripe_height < 0 || schedule.slice_depth < 0 ||
      schedule.slice_depth % kBrickDepth != 0) {
    throw Error(fmt::format("schedule '{}' needs stripes of 0 or more rows, and slices of 16 n",
                            to_string(schedule)));
  }
  const Shape3& ofm = op.ofm.shape;
  const auto limit = [](int outputs, int inputs, int kernel, int stride) {
    if (std::max(outputs, inputs) <= kMaxExtent) return outputs;
    return std::max(1, (kMaxExtent - kernel) / stride + 1);
  };
  Shape3 piece = {
      limit(ofm.height, op.ifm.shape.height, op.window.height, op.window.stride_y),
      limit(ofm.width, op.ifm.shape.width, op.window.width, op.window.stride_x),
      schedule.slice_depth > 0 ? std::min(schedule.slice_depth, kMaxExtent) : kMaxExtent};
  if (!can_stripe(op) && (piece.height < ofm.height || piece.width < ofm.width)) {
    throw Error(fmt::format(
        "a {} of {}x{} outputs exceeds the hardware limit of {} rows or columns, and cannot be "
        "split, as it has tiles, upscaling or windows of padding alone",
        to_string(op.kind), ofm.height, ofm.width, kMaxExtent));
  }
  if (schedule.stripe_height > 0 && can_stripe(op)) {
    piece.height = std::min(piece.height, schedule.stripe_height);
  }
  return piece;
}

}  // namespace

Shape3 task_ifm_shape(const KernelOperation& op) {
  const Shape3& given = op.ifm.shape;
  if (is_resize(op.kind)) return {given.height, given.width, op.ofm.shape.depth};
  if (op.operand_scaling.mode == OperandScaling::Mode::Each && is_elementwise(op.kind))
    return given;
  return derive_ifm_shape(op.kind, op.ofm.shape, op.window, given.depth);
}

KernelOperation complete_operation(const NpuConfig& config, const Task& task) {
  KernelOperation op = task.operation;
  if (is_elementwise(op.kind) || is_resize(op.kind) || op.kind == OpKind::NoPool) op.window = {};
  if (op.kind == OpKind::NoPool || op.ifm_scalar) op.ifm.storage = MapStorage::None;
  if (std::min(op.resize_y.denominator, op.resize_x.denominator) < 1) {
    throw Error("a resize's denominators must be positive");
  }
  check_task_stands_alone(op);
  check_task_window(op.window);
  check_task_filter(op, task.filter);
  if (op.reads_ifm2()) check_second_input(op);
  if (std::ssize(task.table) != op.table_bytes()) {
    throw Error(fmt::format("this activation needs a table of {} bytes, not {}", op.table_bytes(),
                            task.table.size()));
  }
  op.ifm.shape = task_ifm_shape(op);
  if (std::min({op.ifm.shape.height, op.ifm.shape.width, op.ifm.shape.depth}) < 1) {
    throw Error(fmt::format("this {} would read no input", to_string(op.kind)));
  }
  op.weights = {};
  op.more_weights = {};
  op.scales = {};
  op.activation.table = 0;
  op.block_dependency = 0;
  codegen_target(config).complete(config, task.filter, op);
  return op;
}

bool can_stripe(const KernelOperation& op) {
  const Window& window = op.window;
  if (is_resize(op.kind) || (op.ofm.rearranged() && op.ofm.layout != Layout::Nhwc)) return false;
  return window.upscale == Upscale::None && !is_tiled(op.ifm) && !is_tiled(op.ofm) &&
         !(op.reads_ifm2() && is_tiled(op.ifm2)) &&
         std::max(window.pad_top, window.pad_bottom) < window.height &&
         std::max(window.pad_left, window.pad_right) < window.width;
}

std::vector<Piece> cut_into_pieces(const NpuConfig& config, const Task& task) {
  const Shape3& ofm = task.operation.ofm.shape;
  if (std::min({ofm.height, ofm.width, ofm.depth}) < 0) throw Error("an OFM's size is negative");
  if (ofm.elements() == 0) return {};
  const KernelOperation whole = complete_operation(config, task);
  const Shape3 step = piece_shape(whole, task.schedule);
  std::vector<Piece> pieces;
  for (int c = 0, depth = 0; c < ofm.depth; c += depth) {
    depth = std::min(step.depth, ofm.depth - c);
    // Stripes share their slice's block, and so its encoded weights.
    Schedule schedule = task.schedule;
    for (int y = 0, height = 0; y < ofm.height; y += height) {
      height = std::min(step.height, ofm.height - y);
      for (int x = 0, width = 0; x < ofm.width; x += width) {
        width = std::min(step.width, ofm.width - x);
        KernelOperation op = crop_operation(whole, {y, x, c, height, width, depth});
        codegen_target(config).assign_block(config, schedule, op);
        schedule.block = op.block;
        schedule.weight_order = op.weight_order;
        pieces.push_back({op, c});
      }
    }
  }
  return pieces;
}

}  // namespace npusim::driver
