#include "conformance/verify/layer_role.h"

#include <algorithm>
#include <initializer_list>
#include <string_view>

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

}  // namespace

LayerRole role_of(const driver::tflite::Graph& graph, const driver::tflite::Operator& op) {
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

bool usually_becomes(const driver::tflite::Operator& op, OpKind kind) {
  switch (kind) {
    case OpKind::Conv:
    case OpKind::Depthwise:
      return is_named(op, {"CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED",
                           "AVERAGE_POOL_2D"});
    case OpKind::MaxPool:
      return op.name == "MAX_POOL_2D";
    case OpKind::AveragePool:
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

bool is_copy_like(const KernelOperation& op) {
  if (op.activation.function != Activation::Function::Clamp) return false;
  if (op.kind == OpKind::Add) return op.ifm2_scalar == op.ifm2.zero_point;
  return (op.kind == OpKind::AveragePool || op.kind == OpKind::MaxPool) &&
         op.window.height * op.window.width == 1 && op.window.upscale == Upscale::None;
}

}  // namespace npusim::conformance
