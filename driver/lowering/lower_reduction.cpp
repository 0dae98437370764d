// Sums over dimensions: mean, sum, and the products of two activations.
#include <algorithm>
#include <numeric>

#include "driver/codegen/multiplier.h"
#include "driver/lowering/fixed_point.h"
#include "driver/lowering/loop_nest.h"
#include "driver/shapes/geometry.h"
#include "driver/shapes/refusal.h"
#include "model/base/integers.h"
#include "model/core/family.h"

namespace npusim::driver::lowering {
namespace {

// Sums by average pools whose windows are the summed dimensions, if the kept ones have a run of
// channels. The output has stride 0 along the summed dimensions.
bool sum_by_pools(const Target& target, Task task, const Operand& input, const Operand& output) {
  if (input.geometry.blocking || output.geometry.blocking) return false;
  LoopNest kept = nests_of({output, input}).front();
  LoopNest window = {{}, kept.offsets};
  std::erase_if(kept.loops, [](const Loop& loop) { return loop.count == 1; });
  while (const auto loop = kept.take([](const Loop& l) { return l.strides[kOfm] == 0; })) {
    window.loops.push_back(*loop);
  }
  if (window.loops.size() > 2 ||
      (window.loops.size() == 2 && window.loops[0].count > kMaxPoolHeight)) {
    window.simplify();
  }
  if (window.loops.size() > 2) return false;
  window.loops.insert(window.loops.begin(), 2 - window.loops.size(), Loop());
  const Loop& rows = window.loops[0];
  const Loop& columns = window.loops[1];
  if (rows.count > kMaxPoolHeight || rows.count * columns.count > kMaxPoolCells) return false;

  kept.offsets = window.offsets;
  kept.simplify();
  const std::optional<Loop> depth = kept.take([&](const Loop& loop) {
    return loop.strides == PerOperand{element_bytes(output.type), element_bytes(input.type)};
  });
  if (!depth) return false;
  KernelOperation& op = task.operation;
  op.window = {static_cast<int>(rows.count), static_cast<int>(columns.count)};
  for_each_point(kept, [&](const PerOperand& offsets) {
    Plane{rows, columns, offsets}.place(op.ifm, kIfm, input, depth->count);
    Plane{{}, {}, offsets}.place(op.ofm, kOfm, output, depth->count);
    target.sink.add(task);
  });
  return true;
}

// The input with the summed dimensions merged into a last one whose elements are adjacent.
Operand as_rows(const Target& target, const Operand& input, const std::vector<int>& axes,
                Shape kept, std::int64_t length) {
  const std::vector<int> order = with_axes_last(rank_of(input.shape()), axes);
  const Operand moved = viewed(input, permuted(input.geometry, order));
  kept.push_back(length);
  if (!moved.geometry.blocking) {
    if (std::optional<Shape> strides = strides_for_view(moved.geometry, kept)) {
      Operand rows = viewed(moved, {kept, std::move(*strides), moved.geometry.offset});
      if (has_adjacent_channels(rows)) return rows;
    }
  }
  return Operand::dense(target.packed(moved).base, input.type, std::move(kept));
}

// A sum of nothing is real zero, which the clamp and the table still see.
void write_zero(const Target& target, const Call& call, const Operand& output) {
  Task task = task_for_call(call, OpKind::AveragePool, output.type);
  task.operation.ifm.zero_point = 0;
  pointwise_constant(target, std::move(task), output, 0);
}

Operand with_last_two_swapped(const Operand& operand) {
  const int rank = rank_of(operand.shape());
  return viewed(operand, permuted(operand.geometry, with_axes_last(rank, {rank - 2})));
}

}  // namespace

std::int64_t largest_step(DataType type, Affine affine) {
  return std::max(max_value(type) - affine.zero_point, affine.zero_point - min_value(type));
}

// A row that is longer than a feature map is deep is summed in pieces first.
void sum_rows(const Target& target, Task task, const Operand& input, const Operand& output) {
  const int last = rank_of(input.shape()) - 1;
  const std::int64_t length = input.shape()[last];
  if (length > kMaxExtent) {
    Shape shape = input.shape();
    shape[last] = ceil_div(length, kMaxExtent);
    const Operand sums = target.temporary(DataType::Int32, shape);
    Task partial = plain_task(OpKind::ReduceSum);
    std::swap(partial.operation.ifm.zero_point, task.operation.ifm.zero_point);
    for (std::int64_t piece = 0; piece < shape[last]; ++piece) {
      const std::int64_t start = piece * kMaxExtent;
      const std::int64_t count = std::min<std::int64_t>(kMaxExtent, length - start);
      sum_rows(target, partial, viewed(input, sliced(input.geometry, last, start, count)),
               viewed(sums, selected(sums.geometry, last, piece)));
    }
    return sum_rows(target, std::move(task), sums, output);
  }
  task.operation.kind = OpKind::ReduceSum;
  for (LoopNest& rows : nests_of({output, viewed(input, selected(input.geometry, last, 0))})) {
    rows.simplify();
    for_each_plane(std::move(rows), [&](const Plane& plane) {
      plane.place(task.operation.ifm, kIfm, input, length);
      plane.place(task.operation.ofm, kOfm, output, 1);
      target.sink.add(task);
    });
  }
}

std::vector<int> with_axes_last(int rank, const std::vector<int>& axes) {
  std::vector<int> order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](int dim) { return std::ranges::binary_search(axes, dim); });
  order.insert(order.end(), axes.begin(), axes.end());
  return order;
}

void lower_reduction(const Target& target, const Call& call, Inputs inputs, const Operand& output) {
  const Operand& input = inputs[0];
  const std::int64_t length = element_count(input.shape()) / element_count(output.shape());
  if (length == 0 && call.kind == CallKind::Mean) refuse_call("there is nothing to average");
  if (uses_int32(inputs, output)) return wide_reduction(target, call, inputs, output);
  if (length == 0) return write_zero(target, call, output);
  if (const auto limit = (std::int64_t{1} << 31) / largest_step(input.type, call.inputs[0]);
      length > limit) {
    refuse_call("the sum of {} elements may overflow 32 bits; the limit is {}", length, limit);
  }
  Task task = task_for_call(call, OpKind::AveragePool, output.type);
  task.operation.ofm_scale = mean_scale(double{call.inputs[0].scale} / call.output.scale,
                                        call.kind == CallKind::Mean ? length : 1);

  Geometry spread = output.geometry;
  if (spread.shape.size() < input.shape().size()) {
    for (const int axis : call.axes) spread = unsqueezed(std::move(spread), axis);
  }
  if (sum_by_pools(target, task, input, viewed(output, broadcast_to(spread, input.shape()))))
    return;
  for (auto axis = call.axes.rbegin(); axis != call.axes.rend(); ++axis) {
    spread = selected(std::move(spread), *axis, 0);
  }
  const Operand rows = as_rows(target, input, call.axes, spread.shape, length);
  sum_rows(target, std::move(task), rows, viewed(output, std::move(spread)));
}

// Where the weight port takes only encoded streams, each column is a MUL to int32 and a REDUCE_SUM.
void lower_matmul(const Target& target, const Call& call, Inputs inputs, const Operand& output) {
  if (uses_int32(inputs, output) || inputs[0].type != inputs[1].type ||
      inputs[0].type == DataType::Int16) {
    return wide_matmul(target, call, inputs, output);
  }
  const std::int64_t length = inputs[0].shape().back();
  if (length > kMaxExtent) {
    refuse_call("the inner size is {}, and the limit is {}", length, kMaxExtent);
  }
  if (length == 0) return write_zero(target, call, output);
  Task multiply = plain_task(OpKind::Mul);
  multiply.operation.ifm.zero_point = call.inputs[0].zero_point;
  multiply.operation.ifm2.zero_point = call.inputs[1].zero_point;
  Task sum = task_for_call(call, OpKind::ReduceSum, output.type);
  sum.operation.ifm.zero_point = 0;
  sum.operation.ofm_scale =
      requantization_scale(double{call.inputs[0].scale * call.inputs[1].scale} / call.output.scale);
  const std::int64_t largest_product =
      largest_step(inputs[0].type, call.inputs[0]) * largest_step(inputs[1].type, call.inputs[1]);
  if (largest_product * length > INT32_MAX) sum.operation.accumulator_bits = 40;

  if (facts_of(target.sink.config()).multiplies_matrices) {
    sum.operation.ifm.zero_point = call.inputs[0].zero_point;
    sum.operation.ifm2.zero_point = call.inputs[1].zero_point;
    return matrix_product(target, std::move(sum), inputs[0], inputs[1], output);
  }

  // Both sides become rows of `length`, and the host loops over the side that has fewer.
  const auto adjacent = [&](const Operand& side) {
    return has_adjacent_channels(side) ? side : target.packed(side);
  };
  Operand many = adjacent(inputs[0]);
  Operand few = adjacent(with_last_two_swapped(inputs[1]));
  Operand result = output;
  const int last = rank_of(output.shape()) - 1;
  if (output.shape()[last] > output.shape()[last - 1]) {
    std::swap(many, few);
    std::swap(multiply.operation.ifm.zero_point, multiply.operation.ifm2.zero_point);
    result = with_last_two_swapped(output);
  }
  Shape shape = result.shape();
  shape[last] = length;
  const Operand products = target.temporary(DataType::Int32, shape);
  for (std::int64_t i = 0; i < result.shape()[last]; ++i) {
    const Geometry row = sliced(few.geometry, rank_of(few.shape()) - 2, i, 1);
    pointwise(target, multiply, products, {many, viewed(few, row)});
    sum_rows(target, sum, products, viewed(result, selected(result.geometry, last, i)));
  }
}

}  // namespace npusim::driver::lowering
