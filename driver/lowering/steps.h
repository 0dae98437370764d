// The parts of lower(), which build on each other.
#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "driver/lowering/lower.h"
#include "driver/lowering/window_axis.h"

namespace npusim::driver::lowering {

struct Target {
  TaskSink& sink;
  ScratchAllocator& scratch;

  Operand temporary(DataType type, const Shape& shape) const;
  // A row-major copy.
  Operand packed(const Operand& operand) const;
  // Calls `write` with the output, or if that will not do, with a temporary that it then copies.
  void write_through(const Operand& output, bool directly,
                     const std::function<void(const Operand&)>& write) const;
};

inline Operand viewed(const Operand& operand, Geometry geometry) {
  return {operand.base, operand.type, std::move(geometry)};
}
// Whether the last dimension's elements follow each other.
bool has_adjacent_channels(const Operand& operand);

// Whether the call's clamp cuts off any code of the type.
bool limits_codes(const Call& call, DataType type);

// A task without addresses, which scales by 1.
Task plain_task(OpKind kind);
// The same with the call's zero points, clamp and table.
Task task_for_call(const Call& call, OpKind kind, DataType output_type);
void set_output_stage(Task& task, const Call& call, DataType output_type);  // the clamp and table
// Whether an Operation's task lets its call have a clamp and a table.
bool leaves_output_stage(const Task& task);

// Runs a 1x1 pool or an elementwise task over views of any strides. The inputs are broadcast.
void pointwise(const Target& target, Task task, const Operand& output, std::vector<Operand> inputs);
// Runs such a task on an input whose elements are all `value`.
void pointwise_constant(const Target& target, Task task, const Operand& output, std::int64_t value);
void copy(const Target& target, const Operand& output, const Operand& input);
void fill(const Target& target, const Operand& output, std::int64_t value);
void pad(const Target& target, const Operand& output, const Operand& input, const Shape& before,
         std::int64_t value);

// Sums the input's last dimension, whose elements are adjacent, with REDUCE_SUM.
void sum_rows(const Target& target, Task task, const Operand& input, const Operand& output);

// [..., m, k] by [..., k, n] of one type, on an NPU that multiplies matrices. The task has the zero
// points and the output stage.
void matrix_product(const Target& target, Task task, const Operand& a, const Operand& b,
                    const Operand& output);
// Copies rows between [rows, width] views with adjacent channels, on an NPU with indexed DMA. The
// int32 numbers at `indices` name a row of `table` for each row of `rows`.
enum class RowMove { Gather, Scatter };
void move_indexed_rows(TaskSink& sink, RowMove move, const Operand& table, const Operand& rows,
                       BufferStart indices);

// output[i] = input[sources[i]] along the axis, if one indexed DMA can do it. Returns whether so.
bool gather_by_index(const Target& target, const Operand& output, const Operand& input, int axis,
                     const Shape& sources);

// The largest magnitude of a code without its zero point.
std::int64_t largest_step(DataType type, Affine affine);
// The order of dimensions that moves these ascending axes to the end.
std::vector<int> with_axes_last(int rank, const std::vector<int>& axes);
// The rows and the columns of a convolution or pool.
std::pair<WindowAxis, WindowAxis> window_axes(const Call& call, const Operand& input,
                                              const Operand& output);
// The windows of a convolution in padded NHWC images, as [image, row, column, group, tap's row,
// tap's column, channel of the group].
Geometry windows_of(const Geometry& images, const Call& call, const Shape& output,
                    const Shape& weights);

// The lowerings that the table of call kinds names.
using Inputs = std::span<const Operand>;
using Lowering = void(const Target& target, const Call& call, Inputs inputs, const Operand& output);
Lowering lower_copy, lower_fill, lower_pad, lower_concat;
Lowering lower_requantize, lower_s_curve, lower_leaky_relu, lower_binary, lower_compare;
Lowering lower_conv, lower_linear, lower_dynamic_conv, lower_dynamic_linear;
Lowering lower_pool, lower_reduction, lower_matmul;
Lowering lower_softmax, lower_norm, lower_gather, lower_scatter, lower_operation;
Lowering lower_max_pool_backward, lower_join_halves, lower_high_half, lower_lamb;

// What those do where an operand or the result is int32.
Lowering wide_binary, wide_reduction, wide_matmul;
void wide_requantize(const Target& target, const Call& call, Affine from, const Operand& input,
                     const Operand& output);
void wide_layer(const Target& target, const Call& call, const Operand& input, const Operand& output,
                void (*with_conv)(const Target&, const Call&, const Operand&, const Operand&));

// The limits of a pool's window.
inline constexpr int kMaxPoolHeight = 256;
inline constexpr int kMaxPoolCells = 65536;

}  // namespace npusim::driver::lowering
