#include "conformance/fuzz/random_model.h"

#include <algorithm>
#include <cmath>

namespace npusim::conformance {
namespace {

constexpr int kMaxModelOperators = 9;
constexpr std::int64_t kRoomyModelElements = 6000;  // above it, no operator grows a tensor much

}  // namespace

RandomModel::RandomModel(Choices& choices) : choices_(choices) {
  const Shape shape = {1 + choices.chance(15), choices.size(9, 14), choices.size(9, 14),
                       choices.size(24, 40)};
  values_.push_back(input(shape, any_quantization()));
  while (choices.next_step(kMaxModelOperators)) {
    const int result = any_operator(any_operand());
    if (choices.chance(8)) graph_.outputs.push_back(result);
    values_.push_back(result);
  }
  // Whatever nothing reads is an output, so that no operator goes unchecked.
  for (const int value : values_) {
    const bool read =
        std::ranges::any_of(graph_.operators, [&](const driver::tflite::Operator& op) {
          return std::ranges::count(op.inputs, value) > 0;
        });
    if (!read && std::ranges::count(graph_.outputs, value) == 0) graph_.outputs.push_back(value);
  }
}

int RandomModel::tensor(Shape shape, Quantization quantization, DataType type) {
  const int index = static_cast<int>(graph_.tensors.size());
  graph_.tensors.push_back(
      {"t" + std::to_string(index), type, {}, std::move(shape), std::move(quantization)});
  return index;
}

int RandomModel::constant(Array values, Quantization quantization) {
  const int index = tensor(values.shape, std::move(quantization), values.type);
  graph_.tensors[index].data = constants_.emplace_back(std::move(values)).bytes;
  return index;
}

int RandomModel::indices(const Shape& values, Shape shape) {
  if (shape.empty()) shape = {std::ssize(values)};
  return constant(Array::from_integers(DataType::Int32, std::move(shape), values));
}

int RandomModel::input(const Shape& shape, const Quantization& quantization) {
  inputs_.push_back(noise(shape));
  return graph_.inputs.emplace_back(tensor(shape, quantization));
}

int RandomModel::add(std::string name, std::vector<int> operands, Shape shape,
                     Quantization quantization, Options options) {
  const int output = tensor(std::move(shape), std::move(quantization));
  graph_.operators.push_back({.name = std::move(name),
                              .inputs = std::move(operands),
                              .outputs = {output},
                              .options = std::move(options)});
  return output;
}

Array RandomModel::noise(Shape shape, int low, int high) {
  Random random = choices_.bulk();
  Array values = Array::zeros(DataType::Int8, std::move(shape));
  for (std::uint8_t& byte : values.bytes) byte = random.between(low, high);
  return values;
}

// Real values stay near -3 to 3, so that few codes saturate.
RandomModel::Quantization RandomModel::any_quantization() {
  const float scale = 0.015F + 1.7e-5F * choices_.number(0, 1000);
  return {{scale}, {choices_.chance(15) ? -128 : choices_.number(-30, 30)}};
}

RandomModel::Options RandomModel::any_activation() {
  return {{{"fused_activation_function", choices_.chance(40) ? choices_.number(1, 3) : 0}}};
}

int RandomModel::any_operand() {
  return choices_.chance(25) ? choices_.pick(values_) : values_.back();
}

// A second operand: an earlier result if one fits, else a constant or a new input.
int RandomModel::partner(const Shape& shape, const Quantization& quantization) {
  const auto fits = [&](int value) {
    return shape_of(value) == shape &&
           (quantization.empty() || quantization_of(value) == quantization);
  };
  if (const auto found = std::ranges::find_if(values_, fits);
      found != values_.end() && !choices_.chance(25)) {
    return *found;
  }
  const Quantization chosen = quantization.empty() ? any_quantization() : quantization;
  return choices_.chance(50) ? input(shape, chosen) : constant(noise(shape), chosen);
}

std::vector<int> RandomModel::with_parameters(int x, const Shape& weights, int channel_axis) {
  const std::int64_t channels = weights[channel_axis];
  const int reach = choices_.pick({127, 20, 1});
  const float unit = 1 / std::sqrt(1.0F * element_count(weights) / channels) / reach;
  Random random = choices_.bulk();
  Quantization scales = {.axis = channel_axis};
  Quantization bias_scales;
  Shape bias;
  for (std::int64_t c = 0, count = choices_.chance(70) ? channels : 1; c < count; ++c) {
    scales.scales.push_back(unit * random.between(800, 1600) / 1000);
    bias_scales.scales.push_back(scales.scales.back() * quantization_of(x).scale());
  }
  scales.zero_points.resize(scales.scales.size());
  bias_scales.zero_points = scales.zero_points;
  for (std::int64_t c = 0; c < channels; ++c) bias.push_back(random.between(-40, 40) * reach);
  return {x, constant(noise(weights, -reach, reach), scales),
          constant(Array::from_integers(DataType::Int32, {channels}, bias), bias_scales)};
}

// Chooses strides and padding, and gives the output's shape.
Shape RandomModel::slide(Shape shape, const Shape& extents, Options& options) {
  const bool valid = choices_.chance(50) && extents[0] <= shape[1] && extents[1] <= shape[2];
  options.scalars["padding"] = valid;
  for (const int dim : {1, 2}) {
    const int stride = choices_.chance(35) ? choices_.number(2, 4) : 1;
    options.scalars[dim == 1 ? "stride_h" : "stride_w"] = stride;
    shape[dim] = (shape[dim] + stride - (valid ? extents[dim - 1] : 1)) / stride;
  }
  return shape;
}

int RandomModel::any_operator(int x) {
  if (element_count(shape_of(x)) > kRoomyModelElements) {
    return choices_.chance(50) ? strided_slice(x) : unary(x);
  }
  const auto make = choices_.pick(
      {&RandomModel::unary, &RandomModel::unary, &RandomModel::unary, &RandomModel::convolution,
       &RandomModel::convolution, &RandomModel::convolution, &RandomModel::binary,
       &RandomModel::binary, &RandomModel::pool, &RandomModel::fully_connected, &RandomModel::mean,
       &RandomModel::reshape, &RandomModel::transpose, &RandomModel::strided_slice,
       &RandomModel::concatenation, &RandomModel::pad});
  return (this->*make)(x);
}

int RandomModel::convolution(int x) {
  if (choices_.chance(20)) x = pad(x);
  const std::int64_t depth = shape_of(x)[3];
  const bool depthwise = choices_.chance(35);
  const int groups = !depthwise && depth % 2 == 0 && choices_.chance(15) ? 2 : 1;
  const std::int64_t channels =
      depthwise ? depth * (1 + choices_.chance(20)) : groups * choices_.size(24, 56);
  const Shape taps = {choices_.number(1, 4), choices_.number(1, 4)};
  Options options = any_activation();
  Shape extents;
  for (const int axis : {0, 1}) {
    const int dilation = choices_.chance(20) ? choices_.number(2, 3) : 1;
    options.scalars[axis == 0 ? "dilation_h_factor" : "dilation_w_factor"] = dilation;
    extents.push_back((taps[axis] - 1) * dilation + 1);
  }
  Shape shape = slide(shape_of(x), extents, options);
  shape[3] = channels;
  const std::vector<int> operands =
      depthwise ? with_parameters(x, {1, taps[0], taps[1], channels}, 3)
                : with_parameters(x, {channels, taps[0], taps[1], depth / groups}, 0);
  return add(depthwise ? "DEPTHWISE_CONV_2D" : "CONV_2D", operands, shape, any_quantization(),
             options);
}

int RandomModel::fully_connected(int x) {
  Shape shape = shape_of(x);
  const std::int64_t channels = choices_.size(24, 40);
  const std::vector<int> operands = with_parameters(x, {channels, shape[3]}, 0);
  Options options = any_activation();
  options.scalars["keep_num_dims"] = 1;
  shape[3] = channels;
  return add("FULLY_CONNECTED", operands, shape, any_quantization(), options);
}

int RandomModel::pool(int x) {
  const Shape kernel = {choices_.size(3, 10), choices_.size(3, 10)};
  Options options = any_activation();
  options.scalars["filter_height"] = kernel[0];
  options.scalars["filter_width"] = kernel[1];
  const Shape shape = slide(shape_of(x), kernel, options);
  return add(choices_.chance(50) ? "AVERAGE_POOL_2D" : "MAX_POOL_2D", {x}, shape,
             quantization_of(x), options);
}

int RandomModel::mean(int x) {
  Shape shape = shape_of(x);
  Shape axes;
  for (int dim = 0, mask = choices_.chance(50) ? choices_.number(1, 15) : 6; dim < 4; ++dim) {
    if ((mask >> dim & 1) == 0) continue;
    axes.push_back(dim);
    shape[dim] = 1;
  }
  const Quantization quantization = choices_.chance(50) ? any_quantization() : quantization_of(x);
  return add("MEAN", {x, indices(axes)}, shape, quantization, {{{"keep_dims", 1}}});
}

int RandomModel::binary(int x) {
  const std::string name = choices_.pick({"ADD", "SUB", "MUL", "MINIMUM", "MAXIMUM"});
  const bool compares = name.size() > 3;
  Shape shape = shape_of(x);
  Shape other = shape;
  for (int dim = 0; dim < 4 && choices_.chance(35); ++dim) {
    const int axis = choices_.number(0, 3);
    other[axis] = shape_of(x)[axis] == 1 ? 2 : 1;
    shape[axis] = std::max(shape_of(x)[axis], other[axis]);
  }
  std::vector<int> operands = {x, partner(other, compares ? quantization_of(x) : Quantization{})};
  if (choices_.chance(40)) std::swap(operands[0], operands[1]);
  if (compares) return add(name, operands, shape, quantization_of(x));
  const Options options = any_activation();
  return add(name, operands, shape, any_quantization(), options);
}

int RandomModel::unary(int x) {
  const std::string name =
      choices_.pick({"RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "QUANTIZE", "LEAKY_RELU",
                     "TANH", "LOGISTIC", "HARD_SWISH"});
  Quantization quantization = choices_.chance(50) ? any_quantization() : quantization_of(x);
  if (name == "TANH") quantization = {{1.0F / 128}, {0}};
  if (name == "LOGISTIC") quantization = {{1.0F / 256}, {-128}};
  Options options;
  if (name == "LEAKY_RELU") options.scalars["alpha"] = choices_.pick({0.1, 0.5, 1.5, -0.3});
  return add(name, {x}, shape_of(x), quantization, options);
}

int RandomModel::reshape(int x) {
  Shape shape = shape_of(x);
  const int from = choices_.number(0, 3);
  const int to = choices_.number(1, 3);
  const std::int64_t factor = shape[from] % 2 == 0 && choices_.chance(60) ? 2 : shape[from];
  shape[from] /= factor;
  shape[to] *= factor;
  return add("RESHAPE", {x, indices(shape)}, shape, quantization_of(x));
}

int RandomModel::transpose(int x) {
  Shape order = {0, 1, 2, 3};
  const int first = choices_.chance(15) ? 0 : 1;
  for (int dim = first; dim < 3; ++dim) std::swap(order[dim], order[choices_.number(dim, 3)]);
  Shape shape(4);
  std::ranges::transform(order, shape.begin(), [&](std::int64_t dim) { return shape_of(x)[dim]; });
  return add("TRANSPOSE", {x, indices(order)}, shape, quantization_of(x));
}

int RandomModel::strided_slice(int x) {
  Shape shape = shape_of(x);
  Shape begins(4);
  Shape ends = shape;
  Shape steps(4, 1);
  int open_ends = 0;
  for (int dim = 0; dim < 4; ++dim) {
    if (!choices_.chance(45)) continue;
    const bool brick = dim == 3 && shape[dim] > 16 && choices_.chance(50);
    begins[dim] = brick ? 16 : choices_.between(0, (shape[dim] - 1) / 2);
    steps[dim] = choices_.pick({1, 1, 2, 3, -1, -2});
    const std::int64_t room = steps[dim] > 0 ? shape[dim] - begins[dim] : shape[dim];
    if (steps[dim] < 0) begins[dim] = -1;
    open_ends |= 1 << dim;
    shape[dim] = (room - 1) / std::abs(steps[dim]) + 1;
  }
  return add("STRIDED_SLICE", {x, indices(begins), indices(ends), indices(steps)}, shape,
             quantization_of(x), {{{"end_mask", open_ends}}});
}

int RandomModel::concatenation(int x) {
  const int axis = choices_.chance(50) ? choices_.number(0, 3) : 3;
  Shape shape = shape_of(x);
  std::vector<int> parts = {x};
  for (int i = choices_.number(1, 2); i > 0; --i) {
    Shape other = shape_of(x);
    int part = 0;
    if (choices_.chance(50)) {
      if (choices_.chance(50)) other[axis] = choices_.size(3, axis == 0 ? 3 : 16);
      part = partner(other, quantization_of(x));
    } else {
      part = add("RELU", {x}, other, quantization_of(x));
    }
    shape[axis] += other[axis];
    parts.insert(choices_.chance(50) ? parts.begin() : parts.end(), part);
  }
  return add("CONCATENATION", parts, shape, quantization_of(x), {{{"axis", axis}}});
}

int RandomModel::pad(int x) {
  Shape shape = shape_of(x);
  Shape counts;
  for (int side = 0; side < 8; ++side) {
    const bool spatial = side >= 2 && side < 6;
    counts.push_back(choices_.chance(spatial ? 60 : 6) ? choices_.number(1, 2) : 0);
    shape[side / 2] += counts.back();
  }
  return add("PAD", {x, indices(counts, {4, 2})}, shape, quantization_of(x));
}

}  // namespace npusim::conformance
