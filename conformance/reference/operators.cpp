#include "conformance/reference/operators.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "conformance/reference/activation.h"
#include "conformance/reference/conv.h"
#include "conformance/reference/convert.h"
#include "conformance/reference/detection.h"
#include "conformance/reference/elementwise.h"
#include "conformance/reference/indexing.h"
#include "conformance/reference/lookup.h"
#include "conformance/reference/lstm.h"
#include "conformance/reference/movement.h"
#include "conformance/reference/normalize.h"
#include "conformance/reference/pool.h"
#include "conformance/reference/reduce.h"
#include "conformance/reference/resize.h"
#include "conformance/reference/sums.h"
#include "conformance/reference/svdf.h"

namespace npusim::reference {
namespace {

// Checked access to a call's operands and options.
class Operands {
 public:
  explicit Operands(const Call& call) : call_(call) {}

  Tensor* optional(std::size_t index) const {
    return index < call_.inputs.size() ? call_.inputs[index] : nullptr;
  }
  Tensor& operator[](std::size_t index) const {
    require(optional(index) != nullptr, "an input is missing");
    return *optional(index);
  }
  std::vector<const Tensor*> all() const {
    std::vector<const Tensor*> tensors(call_.inputs.size());
    for (std::size_t i = 0; i < tensors.size(); ++i) tensors[i] = &(*this)[i];
    return tensors;
  }
  Indices list(std::size_t index) const { return (*this)[index].integers(); }
  std::int64_t scalar(std::size_t index) const {
    require((*this)[index].size() == 1, "an operand must be a single number");
    return (*this)[index].integer(0);
  }
  float real_scalar(std::size_t index) const {
    require((*this)[index].size() == 1, "an operand must be a single number");
    return (*this)[index].real(0);
  }
  const std::vector<OutputSpec>& outputs() const { return call_.outputs; }
  const OutputSpec& out() const { return call_.outputs[0]; }

  double real(std::string_view name, double fallback = 0) const {
    const auto found = call_.options.find(name);
    return found == call_.options.end() ? fallback : found->second;
  }
  int integer(std::string_view name, int fallback = 0) const {
    return static_cast<int>(round_into(real(name, fallback), INT32_MIN, INT32_MAX));
  }
  bool flag(std::string_view name) const { return real(name) != 0; }

  FusedActivation activation() const {
    const int code = integer("fused_activation_function");
    require(code >= 0 && code <= 3, "only the ReLU family can be fused");
    return static_cast<FusedActivation>(code);
  }
  Sliding sliding() const {
    return {flag("padding") ? Padding::Valid : Padding::Same,
            {integer("stride_h"), integer("dilation_h_factor", 1)},
            {integer("stride_w"), integer("dilation_w_factor", 1)}};
  }
  PoolWindow window() const {
    return {integer("filter_height"), integer("filter_width"), sliding()};
  }
  Resizing resizing() const {
    const Indices size = list(1);
    require(size.size() == 2, "the new size must be a height and a width");
    return {size[0], size[1], flag("align_corners"), flag("half_pixel_centers")};
  }
  SliceMasks masks() const {
    return {integer("begin_mask"),    integer("end_mask"),         integer("ellipsis_mask"),
            integer("new_axis_mask"), integer("shrink_axis_mask"), flag("offset")};
  }

 private:
  const Call& call_;
};

using In = const Operands&;

template <auto kKernel>
Tensor run_unary(In in) {
  return kKernel(in[0], in.out());
}
template <auto kKernel>
Tensor run_binary(In in) {
  return kKernel(in[0], in[1], in.out());
}
template <auto kKernel>
Tensor run_arithmetic(In in) {
  return kKernel(in[0], in[1], in.activation(), in.out());
}
template <auto kKernel>
Tensor run_convolution(In in) {
  return kKernel(in[0], in[1], in.optional(2), in.sliding(), in.activation(), in.out());
}
template <auto kKernel>
Tensor run_with_list(In in) {
  return kKernel(in[0], in.list(1), in.out());
}
template <auto kKernel>
Tensor run_with_two_lists(In in) {
  return kKernel(in[0], in.list(1), in.list(2), in.out());
}
template <Comparison kComparison>
Tensor run_comparison(In in) {
  return compare(kComparison, in[0], in[1], in.out());
}
template <Reduction kReduction>
Tensor run_reduction(In in) {
  return reduce(kReduction, in[0], in.list(1), in.out());
}
template <FusedActivation kActivation>
Tensor run_clip(In in) {
  return clip(in[0], real_limits(kActivation), in.out());
}

Tensor run_on_reals(In in, float (*function)(float)) {
  return map_reals(in[0], function, in.out());
}

Tensor run_reshape(In in) { return reshape(in[0], *in.out().shape, in.out()); }

Tensor run_pad(In in) { return pad(in[0], in.list(1), in.optional(2), in.out()); }

Tensor run_select(In in) { return select(in[0], in[1], in[2], in.out()); }

// A condition of one dimension chooses along the first axis.
Tensor run_select_rows(In in) {
  if (in[0].rank() != 1 || in[1].rank() <= 1) return run_select(in);
  Shape column(in[1].rank(), 1);
  column[0] = in[0].size();
  return select(reshape(in[0], column, in[0].like()), in[1], in[2], in.out());
}

Tensor run_fully_connected(In in) {
  require(!in.flag("weights_format"), "shuffled weights are not supported");
  return fully_connected(in[0], in[1], in.optional(2), in.activation(), in.out());
}

Tensor run_transpose_conv(In in) {
  return transpose_conv2d(in[2], in[1], in.optional(3), in.list(0), in.sliding(), in.activation(),
                          in.out());
}

Tensor run_batch_matmul(In in) {
  const auto operand = [&](const Tensor& matrices, bool adjoint) {
    if (!adjoint || matrices.rank() < 2) return matrices;
    Indices order(matrices.rank());
    std::iota(order.begin(), order.end(), 0);
    std::swap(order.end()[-1], order.end()[-2]);
    return transpose(matrices, order, matrices.like());
  };
  return batch_matmul(operand(in[0], in.flag("adj_x")), operand(in[1], in.flag("adj_y")), in.out());
}

Tensor run_concatenation(In in) {
  require(in.activation() == FusedActivation::None, "no activation can be fused");
  return concatenate(in.all(), in.integer("axis"), in.out());
}

Tensor run_cumulative_sum(In in) {
  return cumulative_sum(in[0], {in.scalar(1), in.flag("exclusive"), in.flag("reverse")}, in.out());
}

Tensor run_embedding_lookup(In in) {
  const Tensor& table = in[1];
  if (table.type() == in.out().type) return gather(table, in[0], 0, 0, in.out());
  if (table.quantization().scales.size() > 1) {
    return gather(dequantize(table, {Type::Float32}), in[0], 0, 0, in.out());
  }
  OutputSpec rows = in.out();
  rows.type = table.type();
  rows.quantization = table.quantization();
  return dequantize(gather(table, in[0], 0, 0, rows), in.out());
}

Tensor run_broadcast_args(In in) {
  return Tensor::from_integers(in.out().type, *in.out().shape,
                               broadcast_shape(in.list(0), in.list(1)));
}

Tensor run_svdf(In in) {
  return svdf(in[0], {in[1], in[2], in.optional(3), in.integer("rank")}, in.activation(), in[4],
              in.out());
}

Tensor run_shape(In in) {
  return Tensor::from_integers(in.out().type, *in.out().shape, in[0].shape());
}

Tensor run_zeros_like(In in) { return {in.out(), in[0].shape()}; }

Tensor run_logical_not(In in) {
  return compare(Comparison::Equal, in[0], Tensor(Type::Bool, {}), in.out());
}

Tensor run_lstm(In in) {
  constexpr int kTanh = 4;
  require(in.integer("fused_activation_function") == kTanh && in.optional(1) != nullptr &&
              !in.flag("diagonal_recurrent_tensors"),
          "only the plain LSTM, with four gates and tanh, is supported");
  for (const int extra : {9, 10, 11, 16, 17, 20, 21, 22, 23}) {
    require(in.optional(extra) == nullptr,
            "peepholes, projection and layer normalization are not supported");
  }
  const auto gate = [&](int index) {
    return LstmGate{in[1 + index], in[5 + index], in[12 + index]};
  };
  LstmState state = {in[18], in[19]};
  Tensor result =
      lstm(in[0], {gate(0), gate(1), gate(2), gate(3), static_cast<float>(in.real("cell_clip"))},
           in.flag("time_major"), state, in.out());
  in[18] = std::move(state.hidden);
  in[19] = std::move(state.cell);
  return result;
}

std::vector<Tensor> split_evenly(In in, const Tensor& input, std::int64_t axis) {
  const std::int64_t parts = std::ssize(in.outputs());
  const std::int64_t size = input.shape()[checked_axis(axis, input.rank())] / parts;
  return split(input, axis, Indices(parts, size), in.outputs());
}

std::vector<Tensor> run_top_k(In in) {
  require(in.outputs().size() == 2, "there must be two outputs");
  TopK best = top_k(in[0], in.scalar(1), in.outputs()[0], in.outputs()[1]);
  return {std::move(best.values), std::move(best.indices)};
}

// Version 5 adds the softness, and gives the scores too.
template <bool kSoft>
std::vector<Tensor> run_suppression(In in) {
  require(in.outputs().size() == (kSoft ? 3 : 2) && in.scalar(2) == count_of(*in.out().shape),
          "the outputs must have room for just the largest count of boxes");
  const Survivors survivors = suppress_non_maxima(
      in[0], in[1],
      {in.scalar(2), in.real_scalar(3), in.real_scalar(4), kSoft ? in.real_scalar(5) : 0});
  std::vector<Tensor> results;
  results.push_back(Tensor::from_integers(in.out().type, *in.out().shape, survivors.indices));
  if (kSoft) {
    require_same_type(in.outputs()[1].type, Type::Float32);
    results.push_back(Tensor::from_reals(*in.outputs()[1].shape, survivors.scores));
  }
  const OutputSpec& count = in.outputs().back();
  results.push_back(Tensor::from_integers(count.type, *count.shape, {survivors.count}));
  return results;
}

std::vector<Tensor> run_detection(In in) {
  const auto number = [&](std::string_view name) { return static_cast<float>(in.real(name)); };
  return post_process_detections(in[0], in[1], in[2],
                                 {.classes = in.integer("num_classes"),
                                  .most_detections = in.integer("max_detections"),
                                  .classes_per_detection = in.integer("max_classes_per_detection"),
                                  .detections_per_class = in.integer("detections_per_class", 100),
                                  .class_by_class = in.flag("use_regular_nms"),
                                  .score_threshold = number("nms_score_threshold"),
                                  .overlap_threshold = number("nms_iou_threshold"),
                                  .y_scale = number("y_scale"),
                                  .x_scale = number("x_scale"),
                                  .height_scale = number("h_scale"),
                                  .width_scale = number("w_scale")},
                                 in.outputs());
}

template <typename Result>
struct NamedKernel {
  std::string_view name;
  Result (*run)(In);
};

// clang-format off
constexpr NamedKernel<Tensor> kOneOutput[] = {
    {"ABS", run_unary<absolute>},
    {"ADD", run_arithmetic<add>},
    {"ADD_N", [](In in) { return add_all(in.all(), in.out()); }},
    {"ARG_MAX", [](In in) { return arg_max(in[0], in.scalar(1), in.out()); }},
    {"ARG_MIN", [](In in) { return arg_min(in[0], in.scalar(1), in.out()); }},
    {"AVERAGE_POOL_2D", [](In in) {
       return average_pool(in[0], in.window(), in.activation(), in.out()); }},
    {"BATCH_MATMUL", run_batch_matmul},
    {"BATCH_TO_SPACE_ND", run_with_two_lists<batch_to_space>},
    {"BROADCAST_ARGS", run_broadcast_args},
    {"BROADCAST_TO", run_with_list<broadcast_to>},
    {"CAST", run_unary<cast>},
    {"CEIL", [](In in) { return run_on_reals(in, [](float x) { return std::ceil(x); }); }},
    {"CONCATENATION", run_concatenation},
    {"CONV_2D", run_convolution<conv2d>},
    {"COS", [](In in) { return run_on_reals(in, [](float x) { return std::cos(x); }); }},
    {"CUMSUM", run_cumulative_sum},
    {"DEPTHWISE_CONV_2D", run_convolution<depthwise_conv2d>},
    {"DEPTH_TO_SPACE", [](In in) {
       return depth_to_space(in[0], in.integer("block_size"), in.out()); }},
    {"DEQUANTIZE", run_unary<dequantize>},
    {"DIV", run_arithmetic<divide>},
    {"DYNAMIC_UPDATE_SLICE", [](In in) {
       return update_slice(in[0], in[1], in.list(2), in.out()); }},
    {"ELU", run_unary<elu>},
    {"EMBEDDING_LOOKUP", run_embedding_lookup},
    {"EQUAL", run_comparison<Comparison::Equal>},
    {"EXP", run_unary<exponential>},
    {"EXPAND_DIMS", run_reshape},
    {"FILL", [](In in) { return broadcast_to(in[1], in.list(0), in.out()); }},
    {"FLOOR", [](In in) { return run_on_reals(in, [](float x) { return std::floor(x); }); }},
    {"FLOOR_DIV", run_binary<floor_divide>},
    {"FLOOR_MOD", run_binary<floor_modulo>},
    {"FULLY_CONNECTED", run_fully_connected},
    {"GATHER", [](In in) {
       return gather(in[0], in[1], in.integer("axis"), in.integer("batch_dims"), in.out()); }},
    {"GATHER_ND", run_binary<gather_nd>},
    {"GELU", [](In in) { return gelu(in[0], in.flag("approximate"), in.out()); }},
    {"GREATER", run_comparison<Comparison::Greater>},
    {"GREATER_EQUAL", run_comparison<Comparison::GreaterEqual>},
    {"HARD_SWISH", run_unary<hard_swish>},
    {"L2_NORMALIZATION", run_unary<l2_normalize>},
    {"L2_POOL_2D", [](In in) { return l2_pool(in[0], in.window(), in.activation(), in.out()); }},
    {"LEAKY_RELU", [](In in) { return leaky_relu(in[0], in.real("alpha"), in.out()); }},
    {"LESS", run_comparison<Comparison::Less>},
    {"LESS_EQUAL", run_comparison<Comparison::LessEqual>},
    {"LOG", run_unary<logarithm>},
    {"LOGICAL_AND", run_binary<minimum>},
    {"LOGICAL_NOT", run_logical_not},
    {"LOGICAL_OR", run_binary<maximum>},
    {"LOGISTIC", run_unary<logistic>},
    {"LOG_SOFTMAX", run_unary<log_softmax>},
    {"MAXIMUM", run_binary<maximum>},
    {"MAX_POOL_2D", [](In in) { return max_pool(in[0], in.window(), in.activation(), in.out()); }},
    {"MEAN", run_reduction<Reduction::Mean>},
    {"MINIMUM", run_binary<minimum>},
    {"MIRROR_PAD", [](In in) {
       const Mirror mirror = in.flag("mode") ? Mirror::Symmetric : Mirror::Reflect;
       return mirror_pad(in[0], in.list(1), mirror, in.out()); }},
    {"MUL", run_arithmetic<multiply>},
    {"NEG", run_unary<negate>},
    {"NOT_EQUAL", run_comparison<Comparison::NotEqual>},
    {"PACK", [](In in) { return stack(in.all(), in.integer("axis"), in.out()); }},
    {"PAD", run_pad},
    {"PADV2", run_pad},
    {"POW", [](In in) {
       const auto power = [](float x, float y) { return std::pow(x, y); };
       return combine_reals(in[0], in[1], power, in.out()); }},
    {"PRELU", run_binary<prelu>},
    {"QUANTIZE", run_unary<quantize>},
    {"REDUCE_ALL", run_reduction<Reduction::Min>},
    {"REDUCE_ANY", run_reduction<Reduction::Max>},
    {"REDUCE_MAX", run_reduction<Reduction::Max>},
    {"REDUCE_MIN", run_reduction<Reduction::Min>},
    {"RELU", run_clip<FusedActivation::Relu>},
    {"RELU6", run_clip<FusedActivation::Relu6>},
    {"RELU_0_TO_1", [](In in) { return clip(in[0], {0, 1}, in.out()); }},
    {"RELU_N1_TO_1", run_clip<FusedActivation::ReluN1To1>},
    {"RESHAPE", run_reshape},
    {"RESIZE_BILINEAR", [](In in) { return resize_bilinear(in[0], in.resizing(), in.out()); }},
    {"RESIZE_NEAREST_NEIGHBOR", [](In in) {
       return resize_nearest(in[0], in.resizing(), in.out()); }},
    {"REVERSE_V2", run_with_list<reverse>},
    {"ROUND", [](In in) { return run_on_reals(in, [](float x) { return std::nearbyint(x); }); }},
    {"RSQRT", run_unary<inverse_square_root>},
    {"SCATTER_ND", [](In in) { return scatter_nd(in[0], in[1], in.list(2), in.out()); }},
    {"SELECT", run_select_rows},
    {"SELECT_V2", run_select},
    {"SHAPE", run_shape},
    {"SIN", [](In in) { return run_on_reals(in, [](float x) { return std::sin(x); }); }},
    {"SLICE", run_with_two_lists<slice>},
    {"SOFTMAX", [](In in) { return softmax(in[0], in.real("beta"), in.out()); }},
    {"SPACE_TO_BATCH_ND", run_with_two_lists<space_to_batch>},
    {"SPACE_TO_DEPTH", [](In in) {
       return space_to_depth(in[0], in.integer("block_size"), in.out()); }},
    {"SQRT", run_unary<square_root>},
    {"SQUARE", [](In in) { return run_on_reals(in, [](float x) { return x * x; }); }},
    {"SQUARED_DIFFERENCE", run_binary<squared_difference>},
    {"SQUEEZE", run_reshape},
    {"STRIDED_SLICE", [](In in) {
       return strided_slice(in[0], in.list(1), in.list(2), in.list(3), in.masks(), in.out()); }},
    {"SUB", run_arithmetic<subtract>},
    {"SUM", run_reduction<Reduction::Sum>},
    {"SVDF", run_svdf},
    {"TANH", run_unary<hyperbolic_tangent>},
    {"TILE", run_with_list<tile>},
    {"TRANSPOSE", run_with_list<transpose>},
    {"TRANSPOSE_CONV", run_transpose_conv},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", run_lstm},
    {"ZEROS_LIKE", run_zeros_like},
};

constexpr NamedKernel<std::vector<Tensor>> kManyOutputs[] = {
    {"NON_MAX_SUPPRESSION_V4", run_suppression<false>},
    {"NON_MAX_SUPPRESSION_V5", run_suppression<true>},
    {"SPLIT", [](In in) { return split_evenly(in, in[1], in.scalar(0)); }},
    {"SPLIT_V", [](In in) { return split(in[0], in.scalar(2), in.list(1), in.outputs()); }},
    {"TFLite_Detection_PostProcess", run_detection},
    {"TOPK_V2", run_top_k},
    {"UNPACK", [](In in) { return split_evenly(in, in[0], in.integer("axis")); }},
};
// clang-format on

template <typename Result, std::size_t kCount>
auto find_kernel(const NamedKernel<Result> (&table)[kCount], std::string_view name) {
  const auto* found = std::ranges::find(table, name, &NamedKernel<Result>::name);
  return found == std::end(table) ? nullptr : found->run;
}

}  // namespace

bool supports(std::string_view name) {
  return find_kernel(kOneOutput, name) != nullptr || find_kernel(kManyOutputs, name) != nullptr;
}

std::vector<Tensor> evaluate(const Call& call) {
  require(!call.outputs.empty(), "there is no output");
  for (const OutputSpec& output : call.outputs) {
    require(output.shape.has_value(), "an output has no shape");
  }
  if (const auto run = find_kernel(kManyOutputs, call.name)) return run(Operands(call));
  const auto run = find_kernel(kOneOutput, call.name);
  require(run != nullptr, "the operator is not supported");
  require(call.outputs.size() == 1, "there must be one output");
  std::vector<Tensor> results;
  results.push_back(run(Operands(call)));
  return results;
}

}  // namespace npusim::reference
