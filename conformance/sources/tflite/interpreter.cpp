#include "conformance/sources/tflite/interpreter.h"

#include <fmt/format.h>

#include <utility>

#include "conformance/sources/tflite/host_executor.h"
#include "driver/formats/real_zeros.h"

namespace npusim::conformance {

Array initial_state(const driver::tflite::Tensor& tensor) {
  return driver::real_zeros(tensor.type, tensor.shape, tensor.quantization);
}

Interpreter::Interpreter(const driver::tflite::Graph& graph)
    : graph_(graph), kernels_(make_host_executor()), values_(graph.tensors.size()) {
  check(graph);
}

void Interpreter::check(const driver::tflite::Graph& graph) {
  for (int index = 0; index < std::ssize(graph.operators); ++index) {
    if (graph.operators[index].runs_on_npu()) {
      throw Error("this model is already compiled; name the file that went into Vela first");
    }
  }
  const std::shared_ptr<driver::HostExecutor> kernels = make_host_executor();
  for (int index = 0; index < std::ssize(graph.operators); ++index) kernels->prepare(graph, index);
  std::uint64_t bytes = 0;
  for (const driver::tflite::Tensor& tensor : graph.tensors) {
    bytes += tensor.bytes();
    if (bytes > Memory::kDefaultLimitBytes) throw Error("its tensors need more than 4 GiB");
  }
}

std::vector<Array> Interpreter::run(std::span<const Array> inputs) {
  if (inputs.size() != graph_.inputs.size()) {
    throw Error(fmt::format("the model has {} inputs, but {} were given", graph_.inputs.size(),
                            inputs.size()));
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const driver::tflite::Tensor& tensor = graph_.tensors[graph_.inputs[i]];
    if (inputs[i].type != tensor.type || std::ssize(inputs[i].bytes) != tensor.bytes()) {
      throw Error(fmt::format("input {} must be {} {}, not {} {}", i, to_string(tensor.type),
                              shape_string(tensor.shape), to_string(inputs[i].type),
                              shape_string(inputs[i].shape)));
    }
    values_[graph_.inputs[i]] = Array{tensor.type, tensor.shape, inputs[i].bytes};
  }
  for (int index = 0; index < std::ssize(graph_.operators); ++index) run_operator(index);
  std::vector<Array> outputs;
  outputs.reserve(graph_.outputs.size());
  for (const int tensor : graph_.outputs) outputs.push_back(operand(tensor));
  return outputs;
}

Array& Interpreter::operand(int index) {
  std::optional<Array>& value = values_[index];
  if (value) return *value;
  const driver::tflite::Tensor& tensor = graph_.tensors[index];
  if (tensor.is_variable) return value.emplace(initial_state(tensor));
  if (tensor.is_constant() || tensor.bytes() == 0) return value.emplace(tensor.constant());
  throw Error(fmt::format("tensor '{}' is read before anything writes it", tensor.name));
}

void Interpreter::run_operator(int index) {
  const driver::tflite::Operator& op = graph_.operators[index];
  std::vector<Array*> inputs;
  inputs.reserve(op.inputs.size());
  for (const int tensor : op.inputs) {
    inputs.push_back(tensor == driver::tflite::kAbsentTensor ? nullptr : &operand(tensor));
  }
  std::vector<Array> outputs = kernels_->run(graph_, index, inputs);
  for (std::size_t i = 0; i < outputs.size(); ++i) values_[op.outputs[i]] = std::move(outputs[i]);
}

}  // namespace npusim::conformance
