// Convolutions and pools: from a gathered tile to accumulators.
#include <algorithm>

#include "model/datapath/plan.h"
#include "model/datapath/window.h"

namespace npusim {
namespace {

void fill_pixel_offsets(const KernelPlan& plan, const Block& block, int size, std::int32_t* out) {
  const Window& window = plan.op.window;
  const int pixel = block.tile.pixel_pitch * size;
  const int x_step = window.stride_x * pixel;
  const int width = block.box.width;
  for (int y = 0; y < block.box.height; ++y, out += width) {
    const int row = y * window.stride_y * block.tile.columns * pixel;
    for (int x = 0; x < width; ++x) out[x] = row + x * x_step;
  }
}

// In the order in which PackedWeights holds the groups.
void fill_group_offsets(const KernelPlan& plan, const TileLayout& tile, int size,
                        std::int32_t* out) {
  const Window& window = plan.op.window;
  const bool convolution = plan.op.kind == OpKind::Conv;
  const bool packed_taps = plan.weights && plan.weights->dense_rows();
  const bool dense_rows = convolution && packed_taps;
  const int taps_y = window.taps_y();
  const int taps_x = dense_rows ? 1 : window.taps_x();
  const int tap_step = packed_taps ? 4 : 1;
  const int depth = convolution ? plan.op.ifm.shape.depth : 1;
  const int tap_bytes = depth * size * (dense_rows ? window.width : 1);
  const int piece_bytes = dense_rows ? tap_bytes : kBrickDepth * size;
  const int pixel = tile.pixel_pitch * size;
  const int brick = static_cast<int>(tile.brick_pitch()) * size;
  for (int tap_y = 0; tap_y < taps_y; ++tap_y) {
    for (int tap_x = 0; tap_x < taps_x; tap_x += tap_step) {
      int start = (tap_y * window.dilation_y * tile.columns + tap_x * window.dilation_x) * pixel;
      for (int rest = tap_bytes; rest > 0; rest -= piece_bytes, start += brick) {
        for (int byte = 0; byte < std::min(rest, piece_bytes); byte += 4) *out++ = start + byte;
      }
    }
  }
}

MacTask make_mac_task(const KernelPlan& plan, Block& block, const BrickLayout& layout) {
  const PackedWeights* weights = plan.weights.get();
  const std::uint8_t* tile = block.input.data();
  int size = element_bytes(plan.coding.type);
  if (plan.op.kind == OpKind::Conv && weights->element_bytes() > size) {
    size = weights->element_bytes();
    block.input2.reserve(block.tile.elements() * size);
    plan.simd->widen(tile, block.tile.elements(), block.input2.data<std::int16_t>());
    tile = block.input2.data();
  }
  const int groups =
      weights != nullptr ? weights->groups() : plan.op.window.taps_y() * plan.op.window.taps_x();
  block.offsets.reserve((layout.pixels + groups) * sizeof(std::int32_t));
  auto* const offsets = block.offsets.data<std::int32_t>();
  const std::array key = {plan.serial,
                          static_cast<std::uint64_t>(block.box.height) << 32 | block.box.width};
  if (key[0] != block.offsets_key[0] || key[1] != block.offsets_key[1]) {
    block.offsets_key = key;
    fill_pixel_offsets(plan, block, size, offsets);
    fill_group_offsets(plan, block.tile, size, offsets + layout.pixels);
  }
  return {.tile = tile,
          .tile_brick_bytes = block.tile.brick_pitch() * size,
          .tile_pixel_bytes = block.tile.pixel_pitch * size,
          .pixel_offsets = offsets,
          .pixels = layout.pixels,
          .group_offsets = offsets + layout.pixels,
          .groups = groups,
          .weights = weights != nullptr ? weights->lanes(layout.first_brick) : nullptr,
          .weight_brick_lanes = std::int64_t{groups} * kBrickDepth,
          .initial = &plan.initial[std::size_t{kBrickDepth} * layout.first_brick],
          .bricks = layout.bricks,
          .sums = block.accumulators.data<std::int32_t>(),
          .last_lanes = layout.last_lanes()};
}

// Runs the vector loop in pieces that cannot overflow, and adds them up in 64 bits.
void accumulate_with_spills(const KernelPlan& plan, Block& block, const BrickLayout& layout) {
  const MacTask task = make_mac_task(plan, block, layout);
  auto* const sums = block.accumulators.data<std::int64_t>();
  const int groups = task.groups;
  std::fill_n(sums, layout.lanes(), 0);
  add_in_pieces(plan, task, plan.selects() ? groups : kGroupsPerSpill, 1, block);
  if (plan.coding.zero == 0) return;
  layout.for_each([&](std::int64_t i, int, int, int c) {
    const std::int64_t total_weight =
        plan.weights     ? plan.weights->sums(c).positive + plan.weights->sums(c).negative
        : plan.selects() ? 1
                         : groups;
    sums[i] -= plan.coding.zero * total_weight;
  });
}

void add_channels(const KernelPlan& plan, Block& block, const BrickLayout& layout) {
  const int depth = plan.op.ifm.shape.depth;
  const std::int64_t size = element_bytes(plan.coding.type);
  plan.simd->add_channels[size / 2]({.input = {block.input.data(), block.tile.pixel_pitch * size,
                                               block.tile.brick_pitch() * size},
                                     .pixels = layout.pixels,
                                     .depth = depth,
                                     .initial = -plan.coding.zero * depth,
                                     .sums = block.accumulators.data<std::int64_t>(),
                                     .sum_step = kBrickDepth});
}

// The definition that the vector loops are tested against.
std::int64_t plain_window_sum(const KernelPlan& plan, const WindowReader& reader, int y, int x,
                              int c) {
  const KernelOperation& op = plan.op;
  const int first = reduces_depth(op.kind) ? 0 : c;
  const int end = reduces_depth(op.kind) ? op.ifm.shape.depth : c + 1;
  std::int64_t result = plan.pad_value - plan.coding.zero;
  for (int tap_y = 0; tap_y < op.window.taps_y(); ++tap_y) {
    for (int tap_x = 0; tap_x < op.window.taps_x(); ++tap_x) {
      const WindowReader::Cell cell = reader.cell(y, x, tap_y, tap_x);
      if (cell == WindowReader::Cell::Padding) continue;
      for (int ifm_c = first; ifm_c < end; ++ifm_c) {
        const std::int64_t value =
            cell == WindowReader::Cell::Data ? reader.value(y, x, tap_y, tap_x, ifm_c) : 0;
        if (op.kind == OpKind::MaxPool) {
          result = std::max(result, value);
        } else if (op.kind == OpKind::MinPool) {
          result = std::min(result, value);
        } else {
          result += value * (plan.weights ? plan.weights->at(c, tap_y, tap_x, ifm_c - first) : 1);
        }
      }
    }
  }
  return result;
}

// The place of the first largest tap, above 16 bits that no stream shows.
std::int64_t plain_arg_max(const KernelPlan& plan, const WindowReader& reader, int y, int x,
                           int c) {
  int best = 0;
  for (int tap = 1; tap < plan.op.window.width; ++tap) {
    if (reader.value(y, x, 0, tap, c) > reader.value(y, x, 0, best, c)) best = tap;
  }
  return std::int64_t{best} << 16;
}

// Combines the operation's own results with what its accumulators start from.
void combine_with_start(const KernelPlan& plan, const std::int64_t* kept, Block& block) {
  const KernelOperation& op = plan.op;
  const WindowReader reader(plan, block);
  const int size = element_bytes(plan.coding2.type);
  auto* const sums = block.accumulators.data<std::int64_t>();
  BrickLayout(block.box).for_each([&](std::int64_t i, int y, int x, int c) {
    // IFM2 may hold more bits than an accumulator. Dropping the top two keeps the sums in range.
    const std::int64_t start =
        kept != nullptr
            ? kept[(std::int64_t{y} * op.ofm.shape.width + x) * op.ofm.shape.depth + c]
            : wrap_signed(load_integer(block.mac_operand.data() + i * size, plan.coding2.type),
                          62) -
                  plan.coding2.zero;
    if (op.kind != OpKind::MaxPool) {
      sums[i] += start;
    } else if (start > sums[i] || reader.count(y, x) == 0) {
      sums[i] = start;
    }
  });
}

void wrap_to_accumulator(const KernelPlan& plan, Block& block, const BrickLayout& layout) {
  auto* const sums = block.accumulators.data<std::int64_t>();
  const int bits = plan.op.accumulator_bits;
  layout.for_each([&](std::int64_t i, int y, int x, int c) {
    const std::int64_t wrapped = wrap_signed(sums[i], bits);
    if (wrapped != sums[i] && !block.undefined) [[unlikely]] {
      block.undefined = {UndefinedResult::Kind::AccumulatorOverflow, y, x, c, sums[i]};
    }
    sums[i] = wrapped;
  });
}

template <typename Sum>
void divide_by_count(const WindowReader& reader, const BrickLayout& layout, Sum* sums) {
  int count = 0;
  layout.for_each([&](std::int64_t i, int y, int x, int c) {
    if (c == layout.box.c) count = reader.count(y, x);
    sums[i] = static_cast<Sum>(rounded_quotient(sums[i], count));
  });
}

}  // namespace

void add_in_pieces(const KernelPlan& plan, MacTask task, int groups_per_piece, std::int64_t factor,
                   Block& block) {
  const std::int64_t lanes = BrickLayout(block.box).lanes();
  block.partial_sums.reserve(lanes * sizeof(std::int32_t));
  task.sums = block.partial_sums.data<std::int32_t>();
  auto* const sums = block.accumulators.data<std::int64_t>();
  for (int rest = task.groups; rest > 0; rest -= task.groups) {
    task.groups = std::min(rest, groups_per_piece);
    plan.mac_loop(task);
    if (factor == 1) {
      for (std::int64_t i = 0; i < lanes; ++i) sums[i] += task.sums[i];
    } else {
      for (std::int64_t i = 0; i < lanes; ++i) sums[i] += factor * task.sums[i];
    }
    task.group_offsets += task.groups;
    if (task.weights != nullptr) task.weights += std::int64_t{task.groups} * kBrickDepth;
  }
}

void accumulate_window(const KernelPlan& plan, const std::int64_t* kept, Block& block) {
  const OpKind kind = plan.op.kind;
  const BrickLayout layout(block.box);
  const WindowReader reader(plan, block);
  if (plan.narrow) {
    if (kind == OpKind::MatMul) return multiply_matrices(plan, block);
    plan.mac_loop(make_mac_task(plan, block, layout));
    if (plan.divides_by_count()) {
      divide_by_count(reader, layout, block.accumulators.data<std::int32_t>());
    }
    return;
  }
  auto* const sums = block.accumulators.data<std::int64_t>();
  if (kind == OpKind::NoPool) {
    std::fill_n(sums, layout.lanes(), 0);
  } else if (kind == OpKind::MatMul) {
    multiply_matrices(plan, block);
  } else if (plan.adds_channels) {
    add_channels(plan, block, layout);
  } else if (plan.mac_loop != nullptr) {
    accumulate_with_spills(plan, block, layout);
  } else {
    layout.for_each([&](std::int64_t i, int y, int x, int c) {
      sums[i] = kind == OpKind::ArgMax ? plain_arg_max(plan, reader, y, x, c)
                                       : plain_window_sum(plan, reader, y, x, c);
    });
  }
  if (plan.op.accumulator_start != AccumulatorStart::Zero) combine_with_start(plan, kept, block);
  if (!plan.selects()) wrap_to_accumulator(plan, block, layout);
  if (plan.divides_by_count()) divide_by_count(reader, layout, sums);
}

}  // namespace npusim
