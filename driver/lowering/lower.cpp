#include "driver/lowering/lower.h"

#include <algorithm>

#include "driver/lowering/call_kinds.h"
#include "driver/lowering/steps.h"
#include "driver/shapes/geometry.h"
#include "driver/shapes/refusal.h"

namespace npusim::driver {
namespace lowering {
namespace {

// A single block is an ordinary dimension.
Operand without_needless_blocking(Operand operand) {
  Geometry& geometry = operand.geometry;
  if (const std::optional<Blocking> blocking = geometry.blocking) {
    const bool one_block = geometry.shape[blocking->dim] <= blocking->size;
    if (one_block) geometry.strides[blocking->dim] = 1;
    if (one_block || blocking->size == 1) geometry.blocking.reset();
  }
  return operand;
}

// Whether the hardware clamps before or after its table is unknown, so the table does both.
std::vector<std::uint8_t> clamping_table(const Call& call, DataType type, int low, int high) {
  const std::size_t bytes = type == DataType::Int16 ? 2048 : 256;
  if (call.table.size() != bytes) {
    refuse_call("a table for {} has {} bytes, not {}", to_string(type), bytes, call.table.size());
  }
  if (low == min_value(type) && high == max_value(type)) return call.table;
  if (type == DataType::Int16) refuse_call("a 16-bit table cannot follow a clamp");
  std::vector<std::uint8_t> table(bytes);
  for (auto code = static_cast<int>(min_value(type)); code <= max_value(type); ++code) {
    table[code - min_value(type)] = call.table[std::clamp(code, low, high) - min_value(type)];
  }
  return table;
}

}  // namespace

Operand Target::temporary(DataType type, const Shape& shape) const {
  return Operand::dense(scratch.allocate(element_count(shape) * element_bytes(type)), type, shape);
}

Operand Target::packed(const Operand& operand) const {
  Operand result = temporary(operand.type, operand.shape());
  copy(*this, result, operand);
  return result;
}

void Target::write_through(const Operand& output, bool directly,
                           const std::function<void(const Operand&)>& write) const {
  if (directly) return write(output);
  const Operand staged = temporary(output.type, output.shape());
  write(staged);
  copy(*this, output, staged);
}

bool has_adjacent_channels(const Operand& operand) {
  const Geometry& geometry = operand.geometry;
  return !geometry.blocking && (geometry.shape.back() == 1 || geometry.strides.back() == 1);
}

bool limits_codes(const Call& call, DataType type) {
  if (type == DataType::Int32) return call.wide_min > INT32_MIN || call.wide_max < INT32_MAX;
  return call.clamp_min > min_value(type) || call.clamp_max < max_value(type);
}

Task plain_task(OpKind kind) {
  Task task;
  task.operation.kind = kind;
  if (!has_weights(kind)) task.operation.ofm_scale = Scale();
  return task;
}

Task task_for_call(const Call& call, OpKind kind, DataType output_type) {
  Task task = plain_task(kind);
  KernelOperation& op = task.operation;
  op.ifm.zero_point = call.inputs.front().zero_point;
  if (is_binary(kind)) op.ifm2.zero_point = call.inputs.back().zero_point;
  if (output_type == DataType::Int32) return task;
  op.ofm.zero_point = call.output.zero_point;
  set_output_stage(task, call, output_type);
  return task;
}

void set_output_stage(Task& task, const Call& call, DataType output_type) {
  KernelOperation& op = task.operation;
  const auto within_type = [&](std::int64_t code) {
    return static_cast<int>(std::clamp(code, min_value(output_type), max_value(output_type)));
  };
  const int low = within_type(call.clamp_min);
  const int high = within_type(call.clamp_max);
  if (low > high) refuse_call("the clamp's min {} is above its max {}", low, high);
  if (call.table.empty()) {
    op.activation.min = low;
    op.activation.max = high;
  } else {
    op.activation = {.function = Activation::Function::Table};
    task.table = clamping_table(call, output_type, low, high);
  }
}

}  // namespace lowering

Operand Operand::dense(BufferStart base, DataType type, Shape shape) {
  return {base, type, row_major(std::move(shape))};
}

void lower(const Call& call, std::span<const Operand> inputs, const Operand& output, TaskSink& sink,
           ScratchAllocator& scratch) {
  const CallKindRow& row = row_of(call.kind);
  if (row.int32 != Int32Use::Anywhere &&
      std::ranges::count(inputs, DataType::Int32, &Operand::type) > 0) {
    refuse_call("the input must be int8, uint8 or int16, not int32");
  }
  if (row.int32 == Int32Use::Nowhere && output.type == DataType::Int32) {
    refuse_call("the output must be int8, uint8 or int16, not int32");
  }
  if (element_count(output.shape()) == 0) return;
  const lowering::Target target = {sink, scratch};
  const Operand out = lowering::without_needless_blocking(output);
  std::vector<Operand> in;
  in.reserve(inputs.size());
  for (const Operand& input : inputs) in.push_back(lowering::without_needless_blocking(input));
  row.lower(target, call, in, out);
}

}  // namespace npusim::driver
