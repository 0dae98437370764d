#include "driver/formats/tflite_options.h"

#include <flatbuffers/flexbuffers.h>
#include <fmt/format.h>

#include <algorithm>

namespace npusim::driver::tflite {
namespace {

// clang-format off
constexpr std::string_view kBuiltinNames[] = {
    "ADD", "AVERAGE_POOL_2D", "CONCATENATION", "CONV_2D", "DEPTHWISE_CONV_2D", "DEPTH_TO_SPACE",
    "DEQUANTIZE", "EMBEDDING_LOOKUP", "FLOOR", "FULLY_CONNECTED", "HASHTABLE_LOOKUP",
    "L2_NORMALIZATION", "L2_POOL_2D", "LOCAL_RESPONSE_NORMALIZATION", "LOGISTIC", "LSH_PROJECTION",
    "LSTM", "MAX_POOL_2D", "MUL", "RELU", "RELU_N1_TO_1", "RELU6", "RESHAPE", "RESIZE_BILINEAR",
    "RNN", "SOFTMAX", "SPACE_TO_DEPTH", "SVDF", "TANH", "CONCAT_EMBEDDINGS", "SKIP_GRAM", "CALL",
    "CUSTOM", "EMBEDDING_LOOKUP_SPARSE", "PAD", "UNIDIRECTIONAL_SEQUENCE_RNN", "GATHER",
    "BATCH_TO_SPACE_ND", "SPACE_TO_BATCH_ND", "TRANSPOSE", "MEAN", "SUB", "DIV", "SQUEEZE",
    "UNIDIRECTIONAL_SEQUENCE_LSTM", "STRIDED_SLICE", "BIDIRECTIONAL_SEQUENCE_RNN", "EXP", "TOPK_V2",
    "SPLIT", "LOG_SOFTMAX", "DELEGATE", "BIDIRECTIONAL_SEQUENCE_LSTM", "CAST", "PRELU", "MAXIMUM",
    "ARG_MAX", "MINIMUM", "LESS", "NEG", "PADV2", "GREATER", "GREATER_EQUAL", "LESS_EQUAL",
    "SELECT", "SLICE", "SIN", "TRANSPOSE_CONV", "SPARSE_TO_DENSE", "TILE", "EXPAND_DIMS", "EQUAL",
    "NOT_EQUAL", "LOG", "SUM", "SQRT", "RSQRT", "SHAPE", "POW", "ARG_MIN", "FAKE_QUANT",
    "REDUCE_PROD", "REDUCE_MAX", "PACK", "LOGICAL_OR", "ONE_HOT", "LOGICAL_AND", "LOGICAL_NOT",
    "UNPACK", "REDUCE_MIN", "FLOOR_DIV", "REDUCE_ANY", "SQUARE", "ZEROS_LIKE", "FILL", "FLOOR_MOD",
    "RANGE", "RESIZE_NEAREST_NEIGHBOR", "LEAKY_RELU", "SQUARED_DIFFERENCE", "MIRROR_PAD", "ABS",
    "SPLIT_V", "UNIQUE", "CEIL", "REVERSE_V2", "ADD_N", "GATHER_ND", "COS", "WHERE", "RANK", "ELU",
    "REVERSE_SEQUENCE", "MATRIX_DIAG", "QUANTIZE", "MATRIX_SET_DIAG", "ROUND", "HARD_SWISH", "IF",
    "WHILE", "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", "SCATTER_ND", "SELECT_V2",
    "DENSIFY", "SEGMENT_SUM", "BATCH_MATMUL", "PLACEHOLDER_FOR_GREATER_OP_CODES", "CUMSUM",
    "CALL_ONCE", "BROADCAST_TO", "RFFT2D", "CONV_3D", "IMAG", "REAL", "COMPLEX_ABS", "HASHTABLE",
    "HASHTABLE_FIND", "HASHTABLE_IMPORT", "HASHTABLE_SIZE", "REDUCE_ALL", "CONV_3D_TRANSPOSE",
    "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE", "BROADCAST_ARGS", "RANDOM_STANDARD_NORMAL",
    "BUCKETIZE", "RANDOM_UNIFORM", "MULTINOMIAL", "GELU", "DYNAMIC_UPDATE_SLICE", "RELU_0_TO_1",
    "UNSORTED_SEGMENT_PROD", "UNSORTED_SEGMENT_MAX", "UNSORTED_SEGMENT_SUM", "ATAN2",
    "UNSORTED_SEGMENT_MIN", "SIGN", "BITCAST", "BITWISE_XOR", "RIGHT_SHIFT",
};
// clang-format on

enum FieldType { kByte, kInt, kFloat, kIntList, kText, kUnread };

struct OptionField {
  std::string_view name;
  FieldType type = kUnread;
  int fallback = 0;
};

// The fields of one member of TFLite's BuiltinOptions union, in slot order.
struct OptionTable {
  int type;
  std::vector<OptionField> fields;
};

const std::vector<OptionTable>& option_tables() {
  constexpr OptionField padding{"padding", kByte};
  constexpr OptionField stride_w{"stride_w", kInt};
  constexpr OptionField stride_h{"stride_h", kInt};
  constexpr OptionField dilation_w{"dilation_w_factor", kInt, 1};
  constexpr OptionField dilation_h{"dilation_h_factor", kInt, 1};
  constexpr OptionField activation{"fused_activation_function", kByte};
  constexpr OptionField bias_type{"quantized_bias_type", kByte};
  constexpr OptionField asymmetric{"asymmetric_quantize_inputs", kByte};
  constexpr OptionField power_of_two{"pot_scale_int16", kByte, 1};
  constexpr OptionField align_corners{"align_corners", kByte};
  constexpr OptionField half_pixel{"half_pixel_centers", kByte};
  constexpr OptionField axis{"axis", kInt};
  // clang-format off
  static const std::vector<OptionTable> tables = {
      /* Conv2D */ {1, {padding, stride_w, stride_h, activation, dilation_w, dilation_h, bias_type}},
      /* DepthwiseConv2D */ {2, {padding, stride_w, stride_h, {"depth_multiplier", kInt},
                                 activation, dilation_w, dilation_h}},
      /* Pool2D */ {5, {padding, stride_w, stride_h, {"filter_width", kInt},
                        {"filter_height", kInt}, activation}},
      /* SVDF */ {6, {{"rank", kInt}, activation, asymmetric}},
      /* FullyConnected */ {8, {activation, {"weights_format", kByte}, {"keep_num_dims", kByte},
                                asymmetric, bias_type}},
      /* Softmax */ {9, {{"beta", kFloat}}},
      /* Concatenation */ {10, {axis, activation}},
      /* Add */ {11, {activation, power_of_two}},
      /* L2Norm */ {12, {activation}},
      /* ResizeBilinear */ {15, {{}, {}, align_corners, half_pixel}},
      /* Reshape */ {17, {{"new_shape", kIntList}}},
      /* SpaceToDepth */ {19, {{"block_size", kInt}}},
      /* Mul */ {21, {activation}},
      /* Gather */ {23, {axis, {"batch_dims", kInt}}},
      /* Reducer */ {27, {{"keep_dims", kByte}}},
      /* Sub */ {28, {activation, power_of_two}},
      /* Div */ {29, {activation}},
      /* Squeeze */ {30, {{"squeeze_dims", kIntList}}},
      /* StridedSlice */ {32, {{"begin_mask", kInt}, {"end_mask", kInt}, {"ellipsis_mask", kInt},
                               {"new_axis_mask", kInt}, {"shrink_axis_mask", kInt},
                               {"offset", kByte}}},
      /* Split */ {35, {{"num_splits", kInt}}},
      /* TransposeConv */ {49, {padding, stride_w, stride_h, activation, bias_type}},
      /* Pack */ {59, {{"values_count", kInt}, axis}},
      /* Unpack */ {64, {{"num", kInt}, axis}},
      /* UnidirectionalSequenceLSTM */ {71, {activation, {"cell_clip", kFloat},
                                             {"proj_clip", kFloat}, {"time_major", kByte},
                                             asymmetric, {"diagonal_recurrent_tensors", kByte}}},
      /* ResizeNearestNeighbor */ {74, {align_corners, half_pixel}},
      /* LeakyRelu */ {75, {{"alpha", kFloat}}},
      /* MirrorPad */ {77, {{"mode", kByte}}},
      /* SplitV */ {79, {{"num_splits", kInt}}},
      /* If */ {92, {{"then_subgraph_index", kInt}, {"else_subgraph_index", kInt}}},
      /* While */ {93, {{"cond_subgraph_index", kInt}, {"body_subgraph_index", kInt}}},
      /* DepthToSpace */ {94, {{"block_size", kInt}}},
      /* BatchMatMul */ {101, {{"adj_x", kByte}, {"adj_y", kByte}, asymmetric}},
      /* Cumsum */ {102, {{"exclusive", kByte}, {"reverse", kByte}}},
      /* CallOnce */ {103, {{"init_subgraph_index", kInt}}},
      /* VarHandle */ {111, {{"container", kText}, {"shared_name", kText}}},
      /* Gelu */ {116, {{"approximate", kByte}}},
  };
  // clang-format on
  return tables;
}

void require_verified(bool verified) {
  if (!verified) throw Error("an operator's options are damaged");
}

template <typename T>
double read_scalar_option(const flatbuffers::Table& table, flatbuffers::voffset_t slot,
                          const flatbuffers::Verifier& verifier, int fallback) {
  require_verified(table.VerifyField<T>(verifier, slot, sizeof(T)));
  return table.GetField<T>(slot, static_cast<T>(fallback));
}

}  // namespace

int Options::integer(std::string_view name, int fallback) const {
  const auto found = scalars.find(name);
  return found == scalars.end() ? fallback : static_cast<int>(found->second);
}

float Options::real(std::string_view name, float fallback) const {
  const auto found = scalars.find(name);
  return found == scalars.end() ? fallback : static_cast<float>(found->second);
}

std::vector<int> Options::list(std::string_view name) const {
  const auto found = lists.find(name);
  return found == lists.end() ? std::vector<int>{} : found->second;
}

std::string builtin_operator_name(int code) {
  if (code < 0 || code >= std::ssize(kBuiltinNames)) return fmt::format("BUILTIN_{}", code);
  return std::string(kBuiltinNames[code]);
}

Options read_options(int type, const flatbuffers::Table& table, flatbuffers::Verifier& verifier,
                     FlatBufferCopier& copier) {
  Options options;
  const auto found = std::ranges::find(option_tables(), type, &OptionTable::type);
  if (found == option_tables().end()) return options;
  flatbuffers::voffset_t index = 0;
  for (const OptionField& field : found->fields) {
    const flatbuffers::voffset_t slot = flatbuffers::FieldIndexToOffset(index++);
    const std::string name(field.name);
    if (field.type == kByte) {
      options.scalars[name] =
          read_scalar_option<std::int8_t>(table, slot, verifier, field.fallback);
    } else if (field.type == kInt) {
      options.scalars[name] = read_scalar_option<int>(table, slot, verifier, field.fallback);
    } else if (field.type == kFloat) {
      options.scalars[name] = read_scalar_option<float>(table, slot, verifier, field.fallback);
    } else if (field.type == kIntList) {
      require_verified(table.VerifyOffset(verifier, slot));
      const auto* values = table.GetPointer<const flatbuffers::Vector<int>*>(slot);
      require_verified(verifier.VerifyVector(values));
      options.lists[name] = copier.copy(values);
    } else if (field.type == kText) {
      require_verified(table.VerifyOffset(verifier, slot));
      const auto* text = table.GetPointer<const flatbuffers::String*>(slot);
      require_verified(verifier.VerifyString(text));
      options.texts[name] = copier.copy(text);
    }
  }
  return options;
}

Options read_custom_options(std::span<const std::uint8_t> bytes, FlatBufferCopier& copier) {
  constexpr std::size_t kMostBytes = 4096;  // several times what any converter writes
  Options options;
  if (bytes.size() > kMostBytes) return options;
  copier.spend(bytes.size());
  // The copy is aligned, and ends in a zero that stops a key without one.
  Bytes aligned(bytes.size() + 1);
  std::ranges::copy(bytes, aligned.begin());
  std::vector<std::uint8_t> visited;
  if (!flexbuffers::VerifyBuffer(aligned.data(), bytes.size(), &visited)) return options;
  const flexbuffers::Map map = flexbuffers::GetRoot(aligned.data(), bytes.size()).AsMap();
  const flexbuffers::TypedVector keys = map.Keys();
  for (std::size_t i = 0; i < std::min(keys.size(), map.size()); ++i) {
    const flexbuffers::Reference value = map.Values()[i];
    if (value.IsNumeric() || value.IsBool()) options.scalars[keys[i].AsKey()] = value.AsDouble();
  }
  return options;
}

}  // namespace npusim::driver::tflite
