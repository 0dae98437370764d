#include <fmt/format.h>
#include <npusim/conformance/host.h>

#include "conformance/sources/tflite/host_executor.h"
#include "model/base/shapes.h"

namespace npusim::conformance {
namespace {

using driver::tflite::Argument;

OperatorValue callback_value(const Argument::Value& value, std::span<Array* const> inputs) {
  return std::visit(
      [&]<typename T>(const T& content) -> OperatorValue {
        if constexpr (std::is_same_v<T, Argument::Input>) {
          return *inputs[content.index];
        } else {
          return content;
        }
      },
      value);
}

std::vector<OperatorArgument> callback_arguments(const driver::tflite::Graph& graph,
                                                 const driver::tflite::Operator& op,
                                                 std::span<Array* const> inputs) {
  std::vector<OperatorArgument> arguments;
  if (graph.dialect != driver::tflite::Dialect::ExecuTorch) {
    for (const Array* input : inputs) {
      arguments.emplace_back(input == nullptr ? OperatorValue() : OperatorValue(*input));
    }
    return arguments;
  }
  for (const Argument& argument : op.arguments) {
    std::vector<OperatorValue> values;
    values.reserve(argument.values.size());
    for (const Argument::Value& value : argument.values)
      values.push_back(callback_value(value, inputs));
    if (argument.is_list) {
      arguments.emplace_back(std::move(values));
    } else {
      arguments.emplace_back(std::move(values[0]));
    }
  }
  return arguments;
}

class CallbackExecutor final : public driver::HostExecutor {
 public:
  explicit CallbackExecutor(std::map<std::string, OperatorCallback> callbacks)
      : callbacks_(std::move(callbacks)) {}

  void prepare(const driver::tflite::Graph& graph, int index) override {
    if (find(graph.operators[index].name) == nullptr) others_->prepare(graph, index);
  }

  std::vector<Array> run(const driver::tflite::Graph& graph, int index,
                         std::span<Array* const> inputs) override {
    const driver::tflite::Operator& op = graph.operators[index];
    const OperatorCallback* callback = find(op.name);
    if (callback == nullptr) return others_->run(graph, index, inputs);
    std::vector<Array> results = (*callback)(callback_arguments(graph, op, inputs));
    const std::string label = operator_label(graph, index);
    if (results.size() != op.outputs.size()) {
      throw Error(fmt::format("the callback for {} gave {} result(s), and must give {}", label,
                              results.size(), op.outputs.size()));
    }
    for (std::size_t i = 0; i < results.size(); ++i) {
      const driver::tflite::Tensor& declared = graph.tensors[op.outputs[i]];
      if (results[i].type == declared.type &&
          squeezed(results[i].shape) == squeezed(declared.shape))
        continue;
      throw Error(fmt::format("the callback for {} gave {} {} as result {}, which must be {} {}",
                              label, to_string(results[i].type), shape_string(results[i].shape), i,
                              to_string(declared.type), shape_string(declared.shape)));
    }
    return results;
  }

 private:
  const OperatorCallback* find(const std::string& name) const {
    auto found = callbacks_.find(name);
    if (found == callbacks_.end()) found = callbacks_.find(name.substr(0, name.find('.')));
    return found == callbacks_.end() ? nullptr : &found->second;
  }

  std::map<std::string, OperatorCallback> callbacks_;
  std::shared_ptr<driver::HostExecutor> others_ = make_host_executor();
};

}  // namespace

std::shared_ptr<driver::HostExecutor> make_callback_executor(
    std::map<std::string, OperatorCallback> callbacks) {
  return std::make_shared<CallbackExecutor>(std::move(callbacks));
}

}  // namespace npusim::conformance
