#include "conformance/verify/known_differences.h"

#include <algorithm>

namespace npusim::conformance {
namespace {

bool reads_resized_map(const driver::tflite::Graph& graph, const driver::tflite::Operator& op) {
  return std::ranges::any_of(graph.operators, [&](const driver::tflite::Operator& other) {
    return other.name.starts_with("RESIZE_") && other.outputs[0] == op.inputs[0];
  });
}

bool has_int16_result_and_int32_bias(const driver::tflite::Graph& graph,
                                     const driver::tflite::Operator& op) {
  return (op.name.ends_with("CONV_2D") || op.name == "FULLY_CONNECTED") &&
         graph.tensors[op.outputs[0]].type == DataType::Int16 && op.inputs.size() > 2 &&
         op.inputs[2] >= 0 && graph.tensors[op.inputs[2]].type == DataType::Int32;
}

}  // namespace

std::string_view known_difference(const driver::tflite::Graph& graph, int operator_index,
                                  const Mismatch& mismatch) {
  const driver::tflite::Operator& op = graph.operators[operator_index];
  const driver::tflite::Tensor& result = graph.tensors[op.outputs[0]];
  const bool by_one = mismatch.largest_difference <= 1;
  if (op.name == "EXP" && result.type == DataType::Int16 && by_one) {
    return "a few entries of an int16 EXP table differ by 1 with the precision it is built in";
  }
  if (op.name == "LEAKY_RELU" && result.type == DataType::Int16 && by_one) {
    return "TFLite forms int16 LEAKY_RELU's multiplier in float and Vela does not, so ties round "
           "apart";
  }
  if (op.name == "SUM" && element_bytes(result.type) == 1 && by_one) {
    return "Vela rounds an 8-bit SUM correctly, and TFLite can be off by 1";
  }
  if (has_int16_result_and_int32_bias(graph, op) && by_one) {
    return "with int16 values and an int32 bias, Vela rounds once and the reference twice";
  }
  if (op.name == "MUL" && result.type == DataType::Int32 && !result.quantization.empty()) {
    return "TFLite ignores the scales of an int32 MUL, and Vela turns them into a shift";
  }
  if (op.name.ends_with("_POOL_2D") && op.options.integer("stride_h") == 3 &&
      reads_resized_map(graph, op)) {
    return "Vela's legacy core can make the rolling buffer between a resize and a stride-3 pool "
           "too "
           "short; its default core does not";
  }
  return {};
}

std::string_view tflite_caveat(const driver::tflite::Graph& graph, int operator_index) {
  const driver::tflite::Operator& op = graph.operators[operator_index];
  const driver::tflite::Tensor& result = graph.tensors[op.outputs[0]];
  if (op.name == "UNIDIRECTIONAL_SEQUENCE_LSTM") {
    return "Vela and the reference follow TFLite Micro; TFLite's own LSTM differs by a code or two";
  }
  if (op.name == "SUM" && result.type == DataType::Int8 &&
      result.quantization != graph.tensors[op.inputs[0]].quantization) {
    return "TFLite 2.19's reference kernel rescales an int8 SUM wrongly";
  }
  if (op.name == "CONV_2D" && has_int16_result_and_int32_bias(graph, op)) {
    return "TFLite 2.19's reference kernel can misread the int32 bias of an int16 convolution";
  }
  if (op.name == "SOFTMAX" && element_bytes(result.type) == 1 && result.shape.back() >= 512) {
    return "TFLite aborts when an 8-bit SOFTMAX gets 512 or more values near the largest";
  }
  return {};
}

}  // namespace npusim::conformance
