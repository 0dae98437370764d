#include "conformance/sources/tflite/host_executor.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "conformance/reference/operators.h"
#include "conformance/sources/naming.h"
#include "driver/formats/control_flow.h"
#include "driver/formats/tflite_file.h"

namespace npusim::conformance {
namespace {

namespace tflite = driver::tflite;

reference::Type reference_type(const tflite::Tensor& tensor) {
  const std::string_view name =
      tensor.unsupported_type.empty() ? to_string(tensor.type) : tensor.unsupported_type;
  for (int code = 0; code <= static_cast<int>(reference::Type::Bool); ++code) {
    const auto type = static_cast<reference::Type>(code);
    if (name_of(type) == name) return type;
  }
  throw reference::Refusal(
      fmt::format("its tensor '{}' is {}, which is not supported", tensor.name, name));
}

reference::OutputSpec reference_spec(const tflite::Tensor& tensor) {
  const tflite::Quantization& quantization = tensor.quantization;
  return {reference_type(tensor),
          {quantization.scales, quantization.zero_points, quantization.axis},
          tensor.shape};
}

// What dynamic-range quantization leaves.
bool is_hybrid(const tflite::Graph& graph, const tflite::Operator& op) {
  const auto has_type = [&](DataType type) {
    return std::ranges::any_of(op.inputs, [&](int index) {
      return index != tflite::kAbsentTensor && graph.tensors[index].type == type;
    });
  };
  return has_type(DataType::Float32) && (has_type(DataType::Int8) || has_type(DataType::UInt8));
}

void check_operator(const tflite::Graph& graph, const tflite::Operator& op) {
  const bool detects = op.name == tflite::kDetectionOperator;
  reference::require(op.code != tflite::kCustomOperator || detects,
                     "custom operators are not supported");
  reference::require(!driver::is_control_operator(op.name),
                     "its operands change size, or it picks a variable as it runs");
  reference::require(reference::supports(op.name), "the operator is not supported");
  std::int64_t elements = 0;
  for (const std::vector<int>* indices : {&op.inputs, &op.outputs}) {
    for (const int index : *indices) {
      if (index == tflite::kAbsentTensor) continue;
      reference_type(graph.tensors[index]);
      elements += reference::count_of(graph.tensors[index].shape);
    }
  }
  reference::require(elements <= reference::kMaxElements,
                     "its tensors have more than 2^28 elements");
  reference::require(detects || !is_hybrid(graph, op),
                     "it has float32 values and integer weights; quantize the model fully");
}

std::vector<Array> run_operator(const tflite::Graph& graph, const tflite::Operator& op,
                                std::span<Array* const> inputs) {
  reference::Call call{op.name, op.options.scalars};
  std::vector<reference::Tensor> operands(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    call.inputs.push_back(inputs[i] != nullptr ? &operands[i] : nullptr);
    if (inputs[i] == nullptr) continue;
    const reference::OutputSpec spec = reference_spec(graph.tensors[op.inputs[i]]);
    operands[i] =
        reference::Tensor::from_bytes(spec.type, *spec.shape, inputs[i]->bytes, spec.quantization);
  }
  for (const int index : op.outputs) call.outputs.push_back(reference_spec(graph.tensors[index]));

  const std::vector<reference::Tensor> results = evaluate(call);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] != nullptr && graph.tensors[op.inputs[i]].is_variable) {
      inputs[i]->bytes = operands[i].bytes();
    }
  }
  std::vector<Array> outputs;
  outputs.reserve(results.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    outputs.push_back({graph.tensors[op.outputs[i]].type, results[i].shape(), results[i].bytes()});
  }
  return outputs;
}

class ReferenceExecutor final : public driver::HostExecutor {
 public:
  void prepare(const tflite::Graph& graph, int index) override {
    naming_operator(graph, index, [&] { check_operator(graph, graph.operators[index]); });
  }

  std::vector<Array> run(const tflite::Graph& graph, int index,
                         std::span<Array* const> inputs) override {
    return naming_operator(graph, index,
                           [&] { return run_operator(graph, graph.operators[index], inputs); });
  }
};

}  // namespace

std::shared_ptr<driver::HostExecutor> make_tflite_executor() {
  return std::make_shared<ReferenceExecutor>();
}

std::string operator_label(const tflite::Graph& graph, int operator_index) {
  return fmt::format("operator {} ({})", operator_index, graph.operators[operator_index].name);
}

}  // namespace npusim::conformance
