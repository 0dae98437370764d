// An operation of a CommandBuilder, on operands that may lie elsewhere than when it was written.
#include "driver/lowering/feature_map.h"
#include "driver/lowering/steps.h"
#include "driver/shapes/refusal.h"

namespace npusim::driver::lowering {
namespace {

bool is_addressable(const Operand& operand) {
  return has_adjacent_channels(operand) || has_bricks(operand);
}

void move_map(FeatureMap& map, const Operand& operand) {
  if (map.type != operand.type) {
    refuse_call("the task takes {}, not {}", to_string(map.type), to_string(operand.type));
  }
  map = {.zero_point = map.zero_point};
  place_map(map, operand);
}

}  // namespace

bool leaves_output_stage(const Task& task) {
  const KernelOperation& op = task.operation;
  return op.activation.function == Activation::Function::Clamp && !op.activation.range &&
         op.activation.overflow != Activation::Overflow::Wrap && op.ofm.type != DataType::Int32;
}

void lower_operation(const Target& target, const Call& call, Inputs inputs, const Operand& output) {
  Task task = *call.task;
  KernelOperation& op = task.operation;
  if (leaves_output_stage(task)) {
    set_output_stage(task, call, output.type);
  } else if (limits_codes(call, output.type) || !call.table.empty()) {
    refuse_call("the task has an activation of its own, so the call can have no clamp or table");
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Operand input = viewed(inputs[i], as_map(inputs[i].geometry));
    move_map(i == 0 ? op.ifm : op.ifm2, is_addressable(input) ? input : target.packed(input));
  }
  const Operand whole = viewed(output, as_map(output.geometry));
  target.write_through(whole, is_addressable(whole), [&](const Operand& result) {
    move_map(op.ofm, result);
    target.sink.add(task);
  });
}

}  // namespace npusim::driver::lowering
