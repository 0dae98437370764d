// TFLite's int8 operators as calls, with the arithmetic of its reference kernels.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <npusim/driver/graph.h>

#include <algorithm>
#include <array>
#include <limits>
#include <set>

#include "driver/graph/import_slices.h"
#include "driver/graph/views.h"
#include "driver/kernels/tables.h"
#include "model/base/errors.h"

namespace npusim::driver::graph {
namespace {

constexpr float kNoLimit = std::numeric_limits<float>::infinity();

std::string_view source_type_name(const tflite::Tensor& tensor) {
  return tensor.unsupported_type.empty() ? npusim::to_string(tensor.type) : tensor.unsupported_type;
}

void require_source_type(const tflite::Tensor& tensor, std::initializer_list<DataType> types) {
  if (tensor.unsupported_type.empty() && std::ranges::count(types, tensor.type) > 0) return;
  throw Error(fmt::format("tensor '{}' is {}, and only {} is supported there", tensor.name,
                          source_type_name(tensor), npusim::to_string(*types.begin())));
}

int narrow_zero_point(std::int64_t zero_point) {
  return static_cast<int>(std::clamp<std::int64_t>(zero_point, INT32_MIN, INT32_MAX));
}

std::optional<Affine> source_quantization(const tflite::Tensor& tensor) {
  const tflite::Quantization& quantization = tensor.quantization;
  if (quantization.scales.size() != 1) return std::nullopt;
  return Affine{quantization.scale(), narrow_zero_point(quantization.zero_point())};
}

Affine required_affine(const tflite::Tensor& tensor) {
  const std::optional<Affine> affine = source_quantization(tensor);
  if (!affine) throw Error(fmt::format("tensor '{}' needs exactly one scale", tensor.name));
  with_context(fmt::format("tensor '{}'", tensor.name),
               [&] { Quantizer::per_tensor(affine->scale, affine->zero_point); });
  if (affine->zero_point < min_value(tensor.type) || affine->zero_point > max_value(tensor.type)) {
    throw Error(fmt::format("the zero point of tensor '{}' is outside its type", tensor.name));
  }
  return *affine;
}

// The nodes of a source model's tensors.
class ImportedTensors {
 public:
  explicit ImportedTensors(const tflite::Graph& model) : source(model) {}

  NodeId node(int index) {
    const tflite::Tensor& tensor = source.tensors.at(index);
    if (!nodes_.contains(index)) {
      if (!tensor.is_constant()) {
        throw Error(fmt::format("tensor '{}' is read before anything writes it", tensor.name));
      }
      define(index,
             graph.add_constant(tensor.constant(), source_quantization(tensor), tensor.name));
    }
    return nodes_.at(index);
  }

  void define(int index, NodeId id) { nodes_[index] = id; }

  const tflite::Graph& source;
  Graph graph;

 private:
  std::map<int, NodeId> nodes_;
};

// One operator. Each public method adds its nodes and returns the last.
class OperatorImport {
 public:
  OperatorImport(ImportedTensors& tensors, const tflite::Operator& op)
      : tensors_(tensors), op_(op), output_(tensors.source.tensors.at(op.outputs.at(0))) {}

  NodeId convolution(bool depthwise) {
    Call call = arithmetic(CallKind::Conv, 1);
    call.weights = weights(4, depthwise);
    const Shape& filter = call.weights->values().shape;
    call.dilation = {op_.options.integer("dilation_h_factor", 1),
                     op_.options.integer("dilation_w_factor", 1)};
    slide(call, filter[1], filter[2]);
    call.groups = static_cast<int>(input(0).shape[3] / filter[3]);
    return finish(std::move(call), {operand(0)});
  }

  NodeId fully_connected() {
    if (op_.options.integer("weights_format") != 0) throw Error("its weights are shuffled");
    Call call = arithmetic(CallKind::Linear, 1);
    call.weights = weights(2, false);
    const Shape& filter = call.weights->values().shape;
    // The input is cut into rows of the weights' length, whatever its shape.
    Shape rows = output_.shape;
    if (rows.empty() || rows.back() != filter[0]) throw shape_error();
    rows.back() = filter[1];
    if (element_count(rows) != element_count(input(0).shape)) throw shape_error();
    const NodeId x =
        rows == input(0).shape ? operand(0) : tensors_.graph.add_view(operand(0), row_major(rows));
    return finish(std::move(call), {x});
  }

  NodeId pool(CallKind kind) {
    Call call = on_codes(kind, 1);
    call.kernel = {op_.options.integer("filter_height"), op_.options.integer("filter_width")};
    slide(call, call.kernel.height, call.kernel.width);
    return finish(std::move(call), {operand(0)});
  }

  NodeId mean() {
    Call call = arithmetic(CallKind::Mean, 1);
    std::set<int> axes;
    for (const std::int64_t axis : integers(1)) axes.insert(wrapped_axis(axis, input(0)));
    call.axes.assign(axes.begin(), axes.end());
    return finish(std::move(call), {operand(0)});
  }

  NodeId binary(CallKind kind) {
    const bool compares = kind == CallKind::Min || kind == CallKind::Max;
    return finish(compares ? on_codes(kind, 2) : arithmetic(kind, 2), {operand(0), operand(1)});
  }

  NodeId relu(float min, float max) {
    return lookup(
        [&](DataType type, Affine in, Affine out) { return relu_table(type, in, out, min, max); });
  }

  NodeId leaky_relu() {
    return lookup([&](DataType type, Affine in, Affine out) {
      return leaky_relu_table(type, in, out, op_.options.real("alpha"));
    });
  }

  NodeId lookup(const std::function<Table(DataType, Affine, Affine)>& make_table) {
    Call call = arithmetic(CallKind::Requantize, 1);
    Table table = make_table(DataType::Int8, call.inputs[0], call.output);
    call.output = call.inputs[0];
    // A table that only clamps needs no DMA and no SHRAM.
    const int min = static_cast<std::int8_t>(table.front());
    const int max = static_cast<std::int8_t>(table.back());
    bool clamps = min <= max;
    for (int code = -128; clamps && code < 128; ++code) {
      clamps = static_cast<std::int8_t>(table[code + 128]) == std::clamp(code, min, max);
    }
    if (clamps) {
      call.clamp_min = min;
      call.clamp_max = max;
    } else {
      call.table = std::move(table);
    }
    return finish(std::move(call), {operand(0)});
  }

  NodeId quantize() {
    for (const tflite::Tensor* tensor : {&input(0), &output_}) {
      require_source_type(*tensor, {DataType::Int8, DataType::UInt8, DataType::Int16});
    }
    return finish({CallKind::Requantize, {required_affine(input(0))}, required_affine(output_)},
                  {operand(0)});
  }

  NodeId reshape() {
    if (element_count(input(0).shape) != element_count(output_.shape)) throw shape_error();
    return view(row_major(output_.shape));
  }

  NodeId strided_slice() {
    return view(
        strided_slice_view(input(0).shape, integers(1), integers(2), integers(3), op_.options));
  }

  NodeId transpose() { return view(transpose_view(input(0).shape, integers(1))); }

  NodeId concatenation() {
    if (op_.options.integer("fused_activation_function") != 0) {
      throw Error("TFLite allows it no fused activation");
    }
    const int count = static_cast<int>(op_.inputs.size());
    Call call = on_codes(CallKind::Concat, count);
    call.axes = {wrapped_axis(op_.options.integer("axis"), output_)};
    std::vector<NodeId> operands;
    operands.reserve(count);
    for (int i = 0; i < count; ++i) {
      if (source_quantization(input(i)) != source_quantization(output_)) {
        throw Error(
            fmt::format("TFLite needs input '{}' to be quantized as the output is", input(i).name));
      }
      operands.push_back(operand(i));
    }
    return finish(std::move(call), std::move(operands));
  }

  NodeId pad() {
    Call call = on_codes(CallKind::Pad, 1);
    call.fill = call.output.zero_point;
    const Shape counts = integers(1);
    for (std::size_t i = 0; i < counts.size(); ++i) {
      (i % 2 == 0 ? call.pad_before : call.pad_after).push_back(counts[i]);
    }
    return finish(std::move(call), {operand(0)});
  }

 private:
  bool has_input(int i) const {
    return i < std::ssize(op_.inputs) && op_.inputs[i] != tflite::kAbsentTensor;
  }

  const tflite::Tensor& input(int i) const {
    if (!has_input(i)) throw Error(fmt::format("it has no input {}", i));
    return tensors_.source.tensors.at(op_.inputs[i]);
  }

  NodeId operand(int i) {
    input(i);
    return tensors_.node(op_.inputs[i]);
  }

  Array constant(int i, std::initializer_list<DataType> types) const {
    const tflite::Tensor& tensor = input(i);
    require_source_type(tensor, types);
    if (!tensor.is_constant() && element_count(tensor.shape) > 0) {
      throw Error(fmt::format("input '{}' must be a constant", tensor.name));
    }
    return tensor.constant();
  }

  Shape integers(int i) const {
    Shape values = constant(i, {DataType::Int32, DataType::Int64}).integers();
    for (std::int64_t& value : values)
      value = std::clamp<std::int64_t>(value, INT32_MIN, INT32_MAX);
    return values;
  }

  static int wrapped_axis(std::int64_t axis, const tflite::Tensor& tensor) {
    const std::int64_t rank = std::ssize(tensor.shape);
    if (axis < -rank || axis >= rank) {
      throw Error(fmt::format("axis {} is outside a rank of {}", axis, rank));
    }
    return static_cast<int>(axis < 0 ? axis + rank : axis);
  }

  Error shape_error() const {
    return Error(fmt::format("an input of shape {} does not give its output of shape {}",
                             shape_string(input(0).shape), shape_string(output_.shape)));
  }

  Call arithmetic(CallKind kind, int operands) const {
    Call call = {kind};
    for (int i = 0; i < operands; ++i) {
      require_source_type(input(i), {DataType::Int8});
      call.inputs.push_back(required_affine(input(i)));
    }
    require_source_type(output_, {DataType::Int8});
    call.output = required_affine(output_);
    add_fused_activation(call);
    return call;
  }

  // For the operators that pass codes on, whatever the scales say.
  Call on_codes(CallKind kind, int operands) const {
    for (int i = 0; i < operands; ++i) require_source_type(input(i), {DataType::Int8});
    require_source_type(output_, {DataType::Int8});
    const Affine affine = output_.quantization.empty() ? Affine{} : required_affine(output_);
    Call call = {kind, std::vector<Affine>(operands, affine), affine};
    add_fused_activation(call);
    return call;
  }

  void add_fused_activation(Call& call) const {
    static constexpr std::array<std::array<float, 2>, 4> kLimits = {
        {{-kNoLimit, kNoLimit}, {0, kNoLimit}, {-1, 1}, {0, 6}}};
    const int function = op_.options.integer("fused_activation_function");
    if (function < 0 || function >= std::ssize(kLimits)) {
      throw Error(fmt::format("its fused activation {} is none of the ReLUs", function));
    }
    call.clamp_min = clamp_code(kLimits.at(function)[0], DataType::Int8, call.output);
    call.clamp_max = clamp_code(kLimits.at(function)[1], DataType::Int8, call.output);
  }

  // Depthwise weights come as [1, height, width, outputs].
  Weights weights(std::size_t rank, bool depthwise) const {
    Array values = constant(1, {DataType::Int8});
    const Shape shape = values.shape;
    if (shape.size() != rank || values.size() == 0 || (depthwise && shape[0] != 1)) {
      throw Error(fmt::format("it cannot take weights of shape {}", shape_string(shape)));
    }
    if (depthwise) {
      const std::span<const std::uint8_t> stored = input(1).data;
      auto next = values.bytes.begin();
      for_each_offset(transpose_view(shape, {3, 1, 2, 0}),
                      [&](std::int64_t position) { *next++ = stored[position]; });
      values.shape = {shape[3], shape[1], shape[2], 1};
    }
    std::optional<Array> bias;
    if (has_input(2)) {
      bias = constant(2, {DataType::Int32});
      bias->shape = {bias->size()};
    }
    return {std::move(values), weight_quantizer(rank == 4), bias};
  }

  // Of TFLite's int8 kernels, only FULLY_CONNECTED with one scale reads the weights' zero point.
  Quantizer weight_quantizer(bool convolution) const {
    const tflite::Tensor& tensor = input(1);
    std::vector<float> scales = tensor.quantization.scales;
    if (scales.empty()) throw Error(fmt::format("weights '{}' have no scale", tensor.name));
    if (scales.size() == 1) {
      return Quantizer::per_tensor(scales[0], convolution ? 0 : required_affine(tensor).zero_point);
    }
    std::vector<int> zero_points(scales.size());
    return Quantizer::per_channel(std::move(scales), std::move(zero_points), 0);
  }

  // Sets stride and padding.
  void slide(Call& call, std::int64_t taps_y, std::int64_t taps_x) const {
    const Shape& in = input(0).shape;
    if (in.size() != 4 || output_.shape.size() != 4) throw shape_error();
    call.stride = {op_.options.integer("stride_h"), op_.options.integer("stride_w")};
    const bool same = op_.options.integer("padding") == 0;
    const auto pad = [&](int dim, std::int64_t taps, int stride, int dilation, int& before,
                         int& after) {
      const std::int64_t extent = (taps - 1) * dilation + 1;
      if (taps < 1 || stride < 1 || dilation < 1 || extent > INT32_MAX) {
        throw Error("its kernel, strides and dilations must be positive, and span under 2^31");
      }
      const std::int64_t outputs = (in[dim] + stride - (same ? 1 : extent)) / stride;
      if (outputs != output_.shape[dim]) throw shape_error();
      const std::int64_t total =
          std::max<std::int64_t>((outputs - 1) * stride + extent - in[dim], 0);
      before = static_cast<int>(total / 2);
      after = static_cast<int>(total - before);
    };
    Padding& padding = call.padding;
    pad(1, taps_y, call.stride.height, call.dilation.height, padding.top, padding.bottom);
    pad(2, taps_x, call.stride.width, call.dilation.width, padding.left, padding.right);
  }

  Node output_node(NodeKind kind, std::vector<NodeId> operands) const {
    return {kind,         output_.name,  std::move(operands),
            output_.type, output_.shape, source_quantization(output_)};
  }

  NodeId view(Geometry geometry) {
    require_source_type(output_, {DataType::Int8, DataType::UInt8, DataType::Int16});
    if (geometry.shape != output_.shape) throw shape_error();
    Node node = output_node(NodeKind::View, {operand(0)});
    node.geometries.push_back(std::move(geometry));
    return tensors_.graph.add(std::move(node));
  }

  NodeId finish(Call call, std::vector<NodeId> operands) {
    Node node = output_node(NodeKind::Call, std::move(operands));
    node.call = std::move(call);
    return tensors_.graph.add(std::move(node));
  }

  ImportedTensors& tensors_;
  const tflite::Operator& op_;
  const tflite::Tensor& output_;
};

using ImportRule = NodeId (*)(OperatorImport&);

const std::map<std::string_view, ImportRule>& import_rules() {
  static const std::map<std::string_view, ImportRule> kRules = {
      {"ADD", [](OperatorImport& op) { return op.binary(CallKind::Add); }},
      {"AVERAGE_POOL_2D", [](OperatorImport& op) { return op.pool(CallKind::AveragePool); }},
      {"CONCATENATION", [](OperatorImport& op) { return op.concatenation(); }},
      {"CONV_2D", [](OperatorImport& op) { return op.convolution(false); }},
      {"DEPTHWISE_CONV_2D", [](OperatorImport& op) { return op.convolution(true); }},
      {"FULLY_CONNECTED", [](OperatorImport& op) { return op.fully_connected(); }},
      {"HARD_SWISH", [](OperatorImport& op) { return op.lookup(hard_swish_table); }},
      {"LEAKY_RELU", [](OperatorImport& op) { return op.leaky_relu(); }},
      {"LOGISTIC", [](OperatorImport& op) { return op.lookup(sigmoid_table); }},
      {"MAXIMUM", [](OperatorImport& op) { return op.binary(CallKind::Max); }},
      {"MAX_POOL_2D", [](OperatorImport& op) { return op.pool(CallKind::MaxPool); }},
      {"MEAN", [](OperatorImport& op) { return op.mean(); }},
      {"MINIMUM", [](OperatorImport& op) { return op.binary(CallKind::Min); }},
      {"MUL", [](OperatorImport& op) { return op.binary(CallKind::Mul); }},
      {"PAD", [](OperatorImport& op) { return op.pad(); }},
      {"QUANTIZE", [](OperatorImport& op) { return op.quantize(); }},
      {"RELU", [](OperatorImport& op) { return op.relu(0, kNoLimit); }},
      {"RELU6", [](OperatorImport& op) { return op.relu(0, 6); }},
      {"RELU_0_TO_1", [](OperatorImport& op) { return op.relu(0, 1); }},
      {"RELU_N1_TO_1", [](OperatorImport& op) { return op.relu(-1, 1); }},
      {"RESHAPE", [](OperatorImport& op) { return op.reshape(); }},
      {"STRIDED_SLICE", [](OperatorImport& op) { return op.strided_slice(); }},
      {"SUB", [](OperatorImport& op) { return op.binary(CallKind::Sub); }},
      {"TANH", [](OperatorImport& op) { return op.lookup(tanh_table); }},
      {"TRANSPOSE", [](OperatorImport& op) { return op.transpose(); }},
  };
  return kRules;
}

void refuse_other_operators(const tflite::Graph& source) {
  std::set<std::string_view> others;
  for (const tflite::Operator& op : source.operators) {
    if (op.runs_on_npu()) throw Error("it is compiled already; give the source model");
    if (op.code == tflite::kCustomOperator || !import_rules().contains(op.name)) {
      others.insert(op.name);
    }
  }
  if (others.empty()) return;
  throw Error(
      fmt::format("unsupported operator{} {}; Vela compiles more operators than npusim does",
                  others.size() > 1 ? "s" : "", fmt::join(others, ", ")));
}

}  // namespace

Graph import_tflite(const tflite::Graph& source) {
  refuse_other_operators(source);
  ImportedTensors tensors(source);
  for (const int index : source.inputs) {
    const tflite::Tensor& tensor = source.tensors.at(index);
    require_source_type(tensor, {DataType::Int8, DataType::UInt8, DataType::Int16});
    tensors.define(index, tensors.graph.add_input(tensor.type, tensor.shape,
                                                  source_quantization(tensor), tensor.name));
  }
  for (std::size_t i = 0; i < source.operators.size(); ++i) {
    const tflite::Operator& op = source.operators[i];
    with_context(fmt::format("operator {} ({})", i, op.name), [&] {
      if (op.outputs.size() != 1 || op.outputs[0] < 0) throw Error("it needs exactly one output");
      OperatorImport import(tensors, op);
      tensors.define(op.outputs[0], import_rules().at(op.name)(import));
    });
  }
  for (const int index : source.outputs) tensors.graph.add_output(tensors.node(index));
  return std::move(tensors.graph);
}

Graph import_tflite(const std::string& path) {
  const tflite::Graph source = tflite::load(path);
  return with_context(path, [&] { return import_tflite(source); });
}

}  // namespace npusim::driver::graph
