#include "conformance/sources/tflite/interpreter.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "conformance/sources/tflite/host_executor.h"
#include "driver/formats/real_zeros.h"

namespace npusim::conformance {

Array initial_state(const driver::tflite::Tensor& tensor) {
  return driver::real_zeros(tensor.type, tensor.shape, tensor.quantization);
}

Interpreter::Interpreter(const driver::tflite::Graph& graph, std::uint64_t loop_limit)
    : flat_(driver::flatten(graph)),
      loop_limit_(loop_limit),
      kernels_(make_host_executor()),
      values_(flat_.graph.tensors.size()) {
  if (std::ranges::any_of(flat_.graph.operators, &driver::tflite::Operator::runs_on_npu)) {
    throw Error("this model is already compiled; name the file that went into Vela first");
  }
  for (const driver::Step& step : flat_.steps) {
    if (step.unit == driver::Step::Unit::Cpu) kernels_->prepare(flat_.graph, step.index);
  }
  std::uint64_t bytes = 0;
  for (std::size_t index = 0; index < values_.size(); ++index) {
    const driver::tflite::Tensor& tensor = flat_.graph.tensors[index];
    bytes += tensor.bytes();
    if (bytes > Memory::kDefaultLimitBytes) throw Error("its tensors need more than 4 GiB");
    // No step writes a handle, but it is an operator's result like any other.
    if (tensor.unsupported_type == "resource")
      values_[index] = Array::zeros(tensor.type, tensor.shape);
  }
}

void Interpreter::check(const driver::tflite::Graph& graph) { const Interpreter checked(graph); }

void Interpreter::reset() {
  for (std::size_t index = 0; index < values_.size(); ++index) {
    if (flat_.graph.tensors[index].is_variable) values_[index].reset();
  }
}

std::vector<Array> Interpreter::run(std::span<const Array> inputs) {
  if (inputs.size() != flat_.graph.inputs.size()) {
    throw Error(fmt::format("the model has {} inputs, but {} were given", flat_.graph.inputs.size(),
                            inputs.size()));
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const driver::tflite::Tensor& tensor = flat_.graph.tensors[flat_.graph.inputs[i]];
    if (inputs[i].type != tensor.type || std::ssize(inputs[i].bytes) != tensor.bytes()) {
      throw Error(fmt::format("input {} must be {} {}, not {} {}", i, to_string(tensor.type),
                              shape_string(tensor.shape), to_string(inputs[i].type),
                              shape_string(inputs[i].shape)));
    }
    values_[flat_.graph.inputs[i]] = Array{tensor.type, tensor.shape, inputs[i].bytes};
  }
  std::uint64_t turns = 0;
  for (int at = 0; at < std::ssize(flat_.steps);) {
    const int next = run_step(at);
    if (next <= at && ++turns > loop_limit_) {
      throw Error(fmt::format("its loops have not ended after {} turns", loop_limit_));
    }
    at = next;
  }
  std::vector<Array> outputs;
  outputs.reserve(flat_.graph.outputs.size());
  for (const int tensor : flat_.graph.outputs) outputs.push_back(operand(tensor));
  return outputs;
}

Array& Interpreter::operand(int index) {
  std::optional<Array>& value = values_[index];
  if (value) return *value;
  const driver::tflite::Tensor& tensor = flat_.graph.tensors[index];
  if (tensor.is_variable) return value.emplace(initial_state(tensor));
  if (tensor.is_constant() || tensor.bytes() == 0) return value.emplace(tensor.constant());
  throw Error(fmt::format("tensor '{}' is read before anything writes it", tensor.name));
}

int Interpreter::run_step(int at) {
  const driver::Step& step = flat_.steps[at];
  if (step.unit == driver::Step::Unit::Jump) {
    return step.tensor >= 0 && operand(step.tensor).integer(0) != 0 ? at + 1 : step.index;
  }
  if (step.unit == driver::Step::Unit::Copy) {
    const driver::tflite::Tensor& target = flat_.graph.tensors[step.index];
    values_[step.index] = Array{target.type, target.shape, operand(step.tensor).bytes};
  } else {
    run_operator(step.index);
  }
  return at + 1;
}

void Interpreter::run_operator(int index) {
  const driver::tflite::Operator& op = flat_.graph.operators[index];
  std::vector<Array*> inputs;
  inputs.reserve(op.inputs.size());
  for (const int tensor : op.inputs) {
    inputs.push_back(tensor == driver::tflite::kAbsentTensor ? nullptr : &operand(tensor));
  }
  std::vector<Array> outputs = kernels_->run(flat_.graph, index, inputs);
  for (std::size_t i = 0; i < outputs.size(); ++i) values_[op.outputs[i]] = std::move(outputs[i]);
}

}  // namespace npusim::conformance
