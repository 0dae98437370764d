// The parts of lower(), which build on each other.
#pragma once

#include <functional>
#include <vector>

#include "driver/lowering/lower.h"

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

// A task without addresses, which scales by 1.
Task plain_task(OpKind kind);
// The same with the call's zero points, clamp and table.
Task task_for_call(const Call& call, OpKind kind, DataType output_type);

// Runs a 1x1 pool or an elementwise task over views of any strides. The inputs are broadcast.
void pointwise(const Target& target, Task task, const Operand& output, std::vector<Operand> inputs);
// Runs such a task on an input whose elements are all `value`.
void pointwise_constant(const Target& target, Task task, const Operand& output, std::int64_t value);
void copy(const Target& target, const Operand& output, const Operand& input);
void fill(const Target& target, const Operand& output, std::int64_t value);
void pad(const Target& target, const Operand& output, const Operand& input, const Shape& before,
         std::int64_t value);

// One function for each group of calls.
using Inputs = std::span<const Operand>;
void lower_unary(const Target& target, const Call& call, const Operand& input,
                 const Operand& output);
void lower_binary(const Target& target, const Call& call, Inputs inputs, const Operand& output);
void lower_concat(const Target& target, const Call& call, Inputs inputs, const Operand& output);
void lower_windowed(const Target& target, const Call& call, const Operand& input,
                    const Operand& output);
void lower_linear(const Target& target, const Call& call, const Operand& input,
                  const Operand& output);
void lower_reduction(const Target& target, const Call& call, const Operand& input,
                     const Operand& output);
void lower_matmul(const Target& target, const Call& call, Inputs inputs, const Operand& output);

// The limits of a pool's window.
inline constexpr int kMaxPoolHeight = 256;
inline constexpr int kMaxPoolCells = 65536;

}  // namespace npusim::driver::lowering
