// Work for which some NPUs have a command of their own. Callers ask the product's facts first.
#include <algorithm>
#include <utility>
#include <vector>

#include "driver/lowering/loop_nest.h"
#include "driver/lowering/steps.h"
#include "driver/shapes/geometry.h"
#include "model/base/bytes.h"
#include "model/core/family.h"

namespace npusim::driver::lowering {
namespace {

// The first element of each matrix, for each matrix of the output.
Operand matrix_corners(const Operand& matrices, const Operand& output) {
  const int rank = rank_of(matrices.shape());
  const Geometry corners = selected(selected(matrices.geometry, rank - 1, 0), rank - 2, 0);
  return viewed(matrices,
                broadcast_to(corners, {output.shape().begin(), output.shape().end() - 2}));
}

// One matrix, whose rows are the pixels of a map that is one pixel high.
void place_matrix(FeatureMap& map, const Operand& matrices, std::int64_t offset) {
  const Loop rows = {matrices.shape().end()[-2],
                     {matrices.geometry.strides.end()[-2] * element_bytes(matrices.type)}};
  Plane{{}, rows, {offset}}.place(map, kOfm, matrices, matrices.shape().back());
}

}  // namespace

void matrix_product(const Target& target, Task task, const Operand& a, const Operand& b,
                    const Operand& output) {
  const auto adjacent = [&](const Operand& side) {
    return has_adjacent_channels(side) ? side : target.packed(side);
  };
  const int rank = rank_of(b.shape());
  const Operand rows = adjacent(a);
  const Operand columns =
      adjacent(viewed(b, permuted(b.geometry, with_axes_last(rank, {rank - 2}))));
  KernelOperation& op = task.operation;
  op.kind = OpKind::MatMul;
  target.write_through(output, has_adjacent_channels(output), [&](const Operand& result) {
    const LoopNest matrices =
        nests_of({matrix_corners(result, result), matrix_corners(rows, result),
                  matrix_corners(columns, result)})
            .front();
    for_each_point(matrices, [&](const PerOperand& offsets) {
      place_matrix(op.ofm, result, offsets[kOfm]);
      place_matrix(op.ifm, rows, offsets[kIfm]);
      place_matrix(op.ifm2, columns, offsets[kIfm2]);
      target.sink.add(task);
    });
  });
}

void move_indexed_rows(TaskSink& sink, RowMove move, const Operand& table, const Operand& rows,
                       BufferStart indices) {
  constexpr std::int64_t kMostRows = UINT16_MAX;
  const std::int64_t size = element_bytes(table.type);
  const auto side = [&](const Operand& view, std::int64_t first_row, bool indexed) {
    const Geometry& geometry = view.geometry;
    return DmaSide{
        .region = {view.base.region},
        .offset = view.base.offset + (geometry.offset + first_row * geometry.strides[0]) * size,
        .dimensions = 2,
        .strides = DmaStrides{geometry.shape[0] > 1 ? geometry.strides[0] * size : 0},
        .indexed = indexed};
  };
  for (std::int64_t first = 0; first < rows.shape()[0]; first += kMostRows) {
    DmaOperation dma = {.source = side(table, 0, true),
                        .destination = side(rows, first, false),
                        .bytes = static_cast<std::uint64_t>(table.shape()[1] * size),
                        .rows = static_cast<int>(std::min(kMostRows, rows.shape()[0] - first)),
                        .index = DmaIndex{{indices.region},
                                          indices.offset + sizeof(std::int32_t) * first,
                                          static_cast<std::uint32_t>(std::min<std::int64_t>(
                                              table.shape()[0] - 1, INT32_MAX))}};
    if (move == RowMove::Scatter) std::swap(dma.source, dma.destination);
    sink.add(dma);
  }
}

bool gather_by_index(const Target& target, const Operand& output, const Operand& input, int axis,
                     const Shape& sources) {
  if (!facts_of(target.sink.config()).has_indexed_dma || axis != 0 || sources.size() < 2 ||
      rank_of(input.shape()) != 2 || input.shape()[0] > INT32_MAX || input.shape()[1] == 0 ||
      input.type != output.type || !has_adjacent_channels(input) ||
      !has_adjacent_channels(output)) {
    return false;
  }
  const std::vector<std::int32_t> numbers(sources.begin(), sources.end());
  const RegionSpan indices = target.sink.add_constant(as_byte_span(numbers));
  move_indexed_rows(target.sink, RowMove::Gather, input, output,
                    {indices.region.index, indices.offset});
  return true;
}

}  // namespace npusim::driver::lowering
