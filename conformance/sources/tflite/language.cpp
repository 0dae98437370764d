// What Vela makes of TFLite's operators, and where it, TFLite and the reference disagree.
#include "conformance/sources/language.h"

#include <algorithm>
#include <initializer_list>
#include <set>

namespace npusim::conformance {
namespace {

bool is_named(const driver::tflite::Operator& op, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, op.name) != names.end();
}

bool has_scalar_constant(const driver::tflite::Graph& graph, const driver::tflite::Operator& op) {
  return std::ranges::any_of(op.inputs, [&](int input) {
    return input >= 0 && graph.tensors[input].is_constant() &&
           element_count(graph.tensors[input].shape) == 1;
  });
}

bool reads_resized_map(const driver::tflite::Graph& graph, const driver::tflite::Operator& op) {
  return std::ranges::any_of(graph.operators, [&](const driver::tflite::Operator& other) {
    return other.name.starts_with("RESIZE_") && other.outputs[0] == op.inputs[0];
  });
}

bool reads_slice(const driver::tflite::Graph& graph, const driver::tflite::Operator& op) {
  std::set<int> slices;
  for (const driver::tflite::Operator& other : graph.operators) {
    const bool moves_slice = is_named(other, {"RESHAPE", "TRANSPOSE"}) && !other.inputs.empty() &&
                             slices.contains(other.inputs[0]);
    if (moves_slice || is_named(other, {"SPLIT", "SPLIT_V", "SLICE", "STRIDED_SLICE"})) {
      slices.insert(other.outputs.begin(), other.outputs.end());
    }
  }
  return std::ranges::any_of(op.inputs, [&](int input) { return slices.contains(input); });
}

bool has_int16_result_and_int32_bias(const driver::tflite::Graph& graph,
                                     const driver::tflite::Operator& op) {
  return (op.name.ends_with("CONV_2D") || op.name == "FULLY_CONNECTED") &&
         graph.tensors[op.outputs[0]].type == DataType::Int16 && op.inputs.size() > 2 &&
         op.inputs[2] >= 0 && graph.tensors[op.inputs[2]].type == DataType::Int32;
}

bool resizes_by_a_fraction(const driver::tflite::Graph& graph, const driver::tflite::Operator& op) {
  const Shape& from = graph.tensors[op.inputs[0]].shape;
  const Shape& to = graph.tensors[op.outputs[0]].shape;
  return from.size() == 4 && to.size() == 4 && element_count(from) > 0 &&
         (to[1] % from[1] != 0 || to[2] % from[2] != 0);
}

bool compares_across_scales(const driver::tflite::Graph& graph,
                            const driver::tflite::Operator& op) {
  return is_named(op, {"EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"}) &&
         graph.tensors[op.inputs[0]].type == DataType::Int8 &&
         graph.tensors[op.inputs[0]].quantization != graph.tensors[op.inputs[1]].quantization;
}

class TfliteLanguage final : public Language {
 public:
  std::string_view name() const override { return "TFLite"; }
  LayerRole role(const Graph& graph, const Operator& op) const override;
  bool usually_becomes(const Operator& op, OpKind kind) const override;
  std::string_view known_difference(const Graph& graph, int operator_index,
                                    const Mismatch& mismatch) const override;
  std::string_view caveat(const Graph& graph, int operator_index) const override;
};

LayerRole TfliteLanguage::role(const Graph& graph, const Operator& op) const {
  if (is_named(op, {"RESHAPE", "SQUEEZE", "EXPAND_DIMS"})) return LayerRole::Reshape;
  if (is_named(op, {"CONCATENATION", "PACK", "UNPACK", "SPLIT", "SPLIT_V", "SLICE", "STRIDED_SLICE",
                    "PAD", "PADV2", "MIRROR_PAD", "TRANSPOSE", "REVERSE_V2", "TILE", "GATHER",
                    "BROADCAST_TO", "SPACE_TO_DEPTH", "DEPTH_TO_SPACE", "SPACE_TO_BATCH_ND",
                    "BATCH_TO_SPACE_ND"})) {
    return LayerRole::Movement;
  }
  if (is_named(op, {"RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "QUANTIZE"})) {
    return LayerRole::Clamp;
  }
  if (is_named(op, {"LOGISTIC", "TANH", "LEAKY_RELU", "PRELU", "HARD_SWISH", "ABS", "EXP", "LOG",
                    "SQRT", "RSQRT", "GELU", "ELU"})) {
    return LayerRole::Function;
  }
  if (is_named(op, {"CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED"})) {
    return LayerRole::Weighted;
  }
  if (is_named(op, {"MINIMUM", "MAXIMUM"}) && has_scalar_constant(graph, op)) {
    return LayerRole::Clamp;
  }
  if (is_named(op, {"MAX_POOL_2D", "AVERAGE_POOL_2D", "ADD", "SUB", "MUL", "MINIMUM", "MAXIMUM"})) {
    return LayerRole::Plain;
  }
  return LayerRole::Composite;
}

bool TfliteLanguage::usually_becomes(const Operator& op, OpKind kind) const {
  switch (kind) {
    case OpKind::Conv:
    case OpKind::Depthwise:
      return is_named(op, {"CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED",
                           "AVERAGE_POOL_2D"});
    case OpKind::MaxPool:
      return op.name == "MAX_POOL_2D";
    case OpKind::MatMul:
      return op.name == "FULLY_CONNECTED";
    case OpKind::AveragePool:
    case OpKind::SumPool:
      return op.name == "AVERAGE_POOL_2D";
    case OpKind::Add:
      return op.name == "ADD";
    case OpKind::Sub:
      return op.name == "SUB";
    case OpKind::Mul:
      return op.name == "MUL";
    case OpKind::Min:
      return op.name == "MINIMUM";
    case OpKind::Max:
      return op.name == "MAXIMUM";
    default:
      return false;
  }
}

std::string_view TfliteLanguage::known_difference(const Graph& graph, int operator_index,
                                                  const Mismatch& mismatch) const {
  const driver::tflite::Operator& op = graph.operators[operator_index];
  const driver::tflite::Tensor& result = graph.tensors[op.outputs[0]];
  const bool by_one = mismatch.largest_difference <= 1;
  if (op.name == "BATCH_MATMUL" && !by_one && reads_slice(graph, op)) {
    return "Vela 5.0 to 5.2 miscompiles a slice of channels that feeds a matrix product on the U55";
  }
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
  if (op.name == "RESIZE_NEAREST_NEIGHBOR" && op.options.integer("align_corners") == 0 &&
      op.options.integer("half_pixel_centers") == 0 && resizes_by_a_fraction(graph, op)) {
    return "for the U85, Vela resizes with half-pixel centres although the option is not set";
  }
  if (op.name == "FULLY_CONNECTED" && !graph.tensors[op.inputs[1]].is_constant() &&
      op.inputs.size() > 2 && op.inputs[2] >= 0) {
    return "for the U85, Vela drops the bias of a FULLY_CONNECTED whose weights are not constant";
  }
  if (op.name.starts_with("SELECT") && std::ranges::count(graph.outputs, op.inputs[0]) > 0) {
    return "for the U85, Vela turns a condition that is also a model output into 0 and 1, and then "
           "uses it as a mask";
  }
  if (compares_across_scales(graph, op) && mismatch.count * 100 <= element_count(result.shape)) {
    return "for the U85, Vela rounds the rescaled operands of a comparison otherwise than TFLite, "
           "which decides close values";
  }
  return {};
}

std::string_view TfliteLanguage::caveat(const Graph& graph, int operator_index) const {
  const driver::tflite::Operator& op = graph.operators[operator_index];
  if (op.outputs.empty()) return {};
  const driver::tflite::Tensor& result = graph.tensors[op.outputs[0]];
  if (op.name == "UNIDIRECTIONAL_SEQUENCE_LSTM") {
    return "Vela and the reference follow TFLite Micro; TFLite's own LSTM differs by a code or two";
  }
  if (op.name == "EXP" && result.type == DataType::Int16) {
    return "a known difference: some builds of TFLite round a few entries of an int16 EXP table "
           "the other way, which moves results by 1";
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

}  // namespace

const Language& tflite_language() {
  static const TfliteLanguage language;
  return language;
}

}  // namespace npusim::conformance
