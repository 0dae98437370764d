// RESIZE: from a gathered tile to accumulators, which it also rounds.
#include "model/base/unaligned.h"
#include "model/datapath/plan.h"

namespace npusim {
namespace {

// `first_input` is the tile's, and `pitch` the bytes from one input to the next. Picking the
// nearest is weighting it by 1.
void fill_samples(OpKind kind, const ResizeAxis& axis, int input_size, int first_output,
                  int outputs, int first_input, int pitch, ResizeSample* samples) {
  for (int i = 0; i < outputs; ++i) {
    const ResizeTap tap = resize_tap(axis, first_output + i, input_size);
    const int first = (tap.first - first_input) * pitch;
    const int second = (tap.second - first_input) * pitch;
    const int nearest = 2 * tap.weight >= axis.denominator ? second : first;
    samples[i] = kind == OpKind::ResizeBilinear
                     ? ResizeSample{{first, second}, {axis.denominator - tap.weight, tap.weight}}
                     : ResizeSample{{nearest, nearest}, {1, 0}};
  }
}

void resample_plainly(const KernelPlan& plan, const ResizeTask& task, Block& block) {
  const KernelOperation& op = plan.op;
  const Box& box = block.box;
  const int size = element_bytes(plan.coding.type);
  const int shift = op.ofm_scale.value_or(Scale{}).shift;
  auto* const results = block.accumulators.data<std::int64_t>();
  BrickLayout(box).for_each([&](std::int64_t index, int y, int x, int c) {
    const ResizeSample& row = task.rows[y - box.y];
    const ResizeSample& column = task.columns[x - box.x];
    const std::uint8_t* channel = task.tile + block.tile.index(0, 0, c) * size;
    std::int64_t sum = 0;
    for (const int i : {0, 1}) {
      for (const int j : {0, 1}) {
        const std::uint8_t* input = channel + row.offsets[i] + column.offsets[j];
        sum += (load_integer(input, plan.coding.type) - plan.coding.zero) * row.weights[i] *
               column.weights[j];
      }
    }
    results[index] = rounded_shift(Int128{sum} << kResizeFractionBits, shift, op.rounding,
                                   first_rounding_bit(op));
  });
}

}  // namespace

void resample(const KernelPlan& plan, Block& block) {
  const KernelOperation& op = plan.op;
  const Box& box = block.box;
  const Box input = ifm_box(op, box);
  const int size = element_bytes(plan.coding.type);
  const int pixel = kBrickDepth * size;
  block.offsets.reserve((box.height + box.width) * sizeof(ResizeSample));
  block.offsets_key = {};
  auto* const rows = block.offsets.data<ResizeSample>();
  ResizeSample* const columns = rows + box.height;
  fill_samples(op.kind, op.resize_y, op.ifm.shape.height, box.y, box.height, input.y,
               pixel * input.width, rows);
  fill_samples(op.kind, op.resize_x, op.ifm.shape.width, box.x, box.width, input.x, pixel, columns);
  ResizeTask task = {.tile = block.input.data(),
                     .tile_brick_bytes = block.tile.brick_pitch() * size,
                     .bricks = block.tile.bricks,
                     .rows = {rows, columns},
                     .columns = {columns, columns + box.width},
                     .zero = static_cast<std::int32_t>(plan.coding.zero),
                     .results = block.accumulators.data<std::int32_t>()};
  if (!plan.narrow) return resample_plainly(plan, task, block);
  task.shift = op.ofm_scale.value_or(Scale{}).shift - kResizeFractionBits;
  task.half = op.rounding == Rounding::Floor ? 0 : (1 << task.shift) / 2;
  task.ties_away = op.rounding == Rounding::AwayFromZero && task.shift > 0;
  plan.simd->resize[size - 1](task);
}

}  // namespace npusim
