#include "conformance/sources/tflite/micro.h"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>
#include <vector>

#include "driver/formats/control_flow.h"

namespace npusim::conformance {
namespace {

// Operators, between spaces, and the types of data that their reference kernels take.
// tools/measure/tflite_micro checks this table.
struct MicroKernels {
  std::string_view types;  // empty for any
  std::string_view names;
};

// clang-format off
constexpr MicroKernels kMicroKernels[] = {
    {"", " ASSIGN_VARIABLE BROADCAST_ARGS BROADCAST_TO CALL_ONCE IF READ_VARIABLE RESHAPE REVERSE_V2"
         " SHAPE SQUEEZE VAR_HANDLE WHILE QUANTIZE "},
    {" bool ", " LOGICAL_AND LOGICAL_NOT LOGICAL_OR REDUCE_ALL "},
    {" float32 ", " CEIL COS EXP FLOOR FLOOR_DIV FLOOR_MOD L2_POOL_2D LOG NEG ROUND SIN SQRT SQUARE"
                  " TFLite_Detection_PostProcess "},
    {" float32 int8 ", " ADD_N ARG_MAX ARG_MIN BATCH_TO_SPACE_ND CUMSUM DEPTH_TO_SPACE ELU"
                       " EMBEDDING_LOOKUP GATHER GATHER_ND HARD_SWISH L2_NORMALIZATION LOG_SOFTMAX"
                       " MIRROR_PAD REDUCE_MAX REDUCE_MIN RESIZE_BILINEAR SPACE_TO_BATCH_ND"
                       " SPACE_TO_DEPTH SVDF "},
    {" float32 int8 int16 ", " ABS AVERAGE_POOL_2D BATCH_MATMUL CONV_2D DEPTHWISE_CONV_2D"
                             " EXPAND_DIMS FULLY_CONNECTED LEAKY_RELU LOGISTIC MAX_POOL_2D MEAN"
                             " PRELU RELU RELU6 RESIZE_NEAREST_NEIGHBOR RSQRT SELECT_V2 SOFTMAX SUM"
                             " TANH TRANSPOSE TRANSPOSE_CONV UNIDIRECTIONAL_SEQUENCE_LSTM "},
    {" float32 int8 int32 ", " DIV "},
    {" float32 int8 int32 int64 ", " ZEROS_LIKE "},
    {" float32 int8 int16 int32 ", " ADD MUL PAD PADV2 SPLIT SPLIT_V SQUARED_DIFFERENCE SUB UNPACK "},
    {" float32 int8 int16 int32 bool ", " CAST STRIDED_SLICE "},
    {" float32 int8 int16 int32 int64 ", " DYNAMIC_UPDATE_SLICE FILL GREATER GREATER_EQUAL LESS"
                                         " LESS_EQUAL MAXIMUM MINIMUM PACK "},
    {" float32 int8 int16 int32 int64 bool ", " CONCATENATION EQUAL NOT_EQUAL SLICE "},
    {" int8 uint8 int16 ", " DEQUANTIZE "},
};
// clang-format on

bool lists_word(std::string_view list, std::string_view word) {
  return list.find(fmt::format(" {} ", word)) != std::string_view::npos;
}

// The operand whose type picks the kernel. Null if there is none.
const driver::tflite::Tensor* data_operand(const driver::tflite::Graph& graph,
                                           const driver::tflite::Operator& op) {
  std::size_t index = lists_word(" EMBEDDING_LOOKUP FILL SELECT_V2 SPLIT ", op.name) ? 1 : 0;
  if (op.name == "TRANSPOSE_CONV") index = 2;
  return index < op.inputs.size() && op.inputs[index] >= 0 ? &graph.tensors[op.inputs[index]]
                                                           : nullptr;
}

// What it lacks besides types of data, or empty.
std::string missing_variant(const driver::tflite::Operator& op, DataType from, DataType to) {
  if (lists_word(" ARG_MAX ARG_MIN ", op.name) && to != DataType::Int32) {
    return fmt::format("with an {} result", to_string(to));
  }
  const bool converts = lists_word(" CAST QUANTIZE ", op.name);
  if (converts && ((to == DataType::UInt8 && (from != DataType::Int8 || op.name == "CAST")) ||
                   (from == DataType::UInt8 && to != DataType::Int8) || to == DataType::Int64)) {
    return fmt::format("from {} to {}", to_string(from), to_string(to));
  }
  if (op.options.integer("ellipsis_mask") != 0 || op.options.integer("new_axis_mask") != 0) {
    return "with an ellipsis or a new axis";
  }
  return {};
}

std::string_view micro_difference(const driver::tflite::Operator& op,
                                  const driver::tflite::Tensor& input,
                                  const driver::tflite::Tensor& output) {
  const auto is = [&](std::string_view name, DataType type) {
    return op.name == name && input.type == type;
  };
  if (is("SPACE_TO_BATCH_ND", DataType::Int8) && input.quantization.zero_point() != 0) {
    return "pads with the code 0, not with the zero point";
  }
  if (op.name == "RELU6" && input.quantization != output.quantization) {
    return "does not rescale to the output's quantization";
  }
  if (is("ADD", DataType::Int32) && op.options.integer("fused_activation_function") != 0) {
    return "ignores the fused activation";
  }
  if (is("RSQRT", DataType::Int16)) return "has another method, and can be hundreds of codes off";
  if (is("LEAKY_RELU", DataType::Int16) || is("ABS", DataType::Int16))
    return "can round a tie the other way";
  const auto classes = op.options.scalars.find("max_classes_per_detection");
  if (classes != op.options.scalars.end() && classes->second > 1) {
    return "counts each class of a box as a detection, and places them otherwise";
  }
  return {};
}

std::uint64_t arena_room(const driver::ModelTensor& tensor) {
  return (tensor.bytes() + 15) / 16 * 16;
}

}  // namespace

std::string micro_warning(const driver::tflite::Graph& graph, const driver::tflite::Operator& op) {
  const auto* kernels = std::ranges::find_if(
      kMicroKernels, [&](const MicroKernels& entry) { return lists_word(entry.names, op.name); });
  if (kernels == std::end(kMicroKernels)) {
    return op.code == driver::tflite::kCustomOperator
               ? "it is a custom operator; the firmware must bring its kernel"
               : "TFLite Micro has no kernel for it";
  }
  const driver::tflite::Tensor* input = data_operand(graph, op);
  if (input == nullptr || op.outputs.empty()) return {};
  const driver::tflite::Tensor& output = graph.tensors[op.outputs[0]];
  const std::string_view type =
      input->unsupported_type.empty() ? to_string(input->type) : input->unsupported_type;
  if (!kernels->types.empty() && !lists_word(kernels->types, type)) {
    return fmt::format("TFLite Micro has no kernel for {}", type);
  }
  if (const std::string variant = missing_variant(op, input->type, output.type); !variant.empty()) {
    return fmt::format("TFLite Micro has no kernel {}", variant);
  }
  const std::string_view difference = micro_difference(op, *input, output);
  return difference.empty() ? "" : fmt::format("TFLite Micro differs: it {}", difference);
}

// A tensor without a place needs room from the first step that uses it to the last.
UnplannedMemory unplanned_memory(const driver::Model& model) {
  UnplannedMemory arena;
  const int end = static_cast<int>(model.steps.size());
  std::vector<int> first(model.tensors.size(), end);
  std::vector<int> last(model.tensors.size(), -1);
  const auto use = [&](const std::vector<int>& tensors, int step) {
    for (const int tensor : tensors) {
      first[tensor] = std::min(first[tensor], step);
      last[tensor] = std::max(last[tensor], step);
    }
  };
  use(model.inputs, 0);
  use(model.outputs, end);
  for (int step = 0; step < end; ++step) {
    const driver::StepTensors used = driver::tensors_of(model, model.steps[step]);
    use(used.read, step);
    use(used.written, step);
  }

  std::vector<std::uint64_t> changes(end + 2);  // these wrap, and their running sum does not
  for (std::size_t index = 0; index < model.tensors.size(); ++index) {
    const driver::tflite::Tensor& tensor = model.graph.tensors[index];
    const std::uint64_t room =
        model.tensors[index].placement ? 0 : arena_room(model.tensors[index]);
    if (tensor.is_variable) {
      arena.state += room;
    } else if (!tensor.is_constant() && last[index] >= 0) {
      changes[first[index]] += room;
      changes[last[index] + 1] -= room;
    }
  }
  std::uint64_t live = 0;
  for (const std::uint64_t change : changes)
    arena.tensors = std::max(arena.tensors, live += change);
  return arena;
}

}  // namespace npusim::conformance
