// Convolutions, linear layers and matmul.
#include <algorithm>
#include <utility>

#include "driver/kernels/layer_frame.h"
#include "driver/lowering/call_shapes.h"
#include "driver/shapes/geometry.h"
#include "driver/shapes/refusal.h"

namespace npusim::driver {
namespace {

// `x` gives the rank of the result, and `images` is what the convolution reads.
Tensor finish_nhwc(LayerFrame& layer, const Tensor& x, const Tensor& images) {
  Shape shape = layer.shape_of(images);
  if (x.dim() == 3) shape.erase(shape.begin());
  const Tensor result = layer.frame().result(shape);
  layer.add(images, as_images(layer.frame().name(), result));
  return layer.run(result);
}

Tensor convolve_nhwc(std::string_view name, const Tensor& x, LayerWeights weights,
                     const ConvOptions& options, const Output& output) {
  LayerFrame layer(name, x, convolution_call(options), std::move(weights), output);
  return finish_nhwc(layer, x, as_images(name, x));
}

Tensor apply_linear(const Tensor& x, LayerWeights weights, const Output& output, CallBatch* batch) {
  LayerFrame layer("linear", x, {.kind = CallKind::Linear}, std::move(weights), output, batch);
  const Tensor result = layer.frame().result(layer.shape_of(x));
  layer.add(x, result);
  return layer.run(result);
}

// From OIHW, or from TVM's [O / o, I / i, H, W, i, o].
Tensor as_ohwi(std::string_view name, const Tensor& weights) {
  if (weights.dim() != 6) {
    check_weights_rank(name, weights.shape(), 4);
    return weights.permute({0, 2, 3, 1});
  }
  if (weights.quantizer() && weights.quantizer()->is_per_channel()) {
    refuse_call("{}: packed weights have one scale, as no dim of theirs is the channel", name);
  }
  const Shape& sizes = weights.shape();
  return weights.permute({0, 5, 2, 3, 1, 4})
      .contiguous()
      .view({sizes[0] * sizes[5], sizes[2], sizes[3], sizes[1] * sizes[4]});
}

std::int64_t transposed_size(std::int64_t inputs, std::int64_t taps, int stride, int dilation,
                             std::int64_t padding, int extra) {
  if (inputs < 1 || taps < 1 || stride < 1 || dilation < 1) {
    refuse_call(
        "conv_transpose2d: size {}, kernel size {}, stride {} and dilation {} must each be at "
        "least 1",
        inputs, taps, stride, dilation);
  }
  if (extra < 0 || extra >= std::max(stride, dilation)) {
    refuse_call(
        "conv_transpose2d: output_padding {} must be 0 or more, and below the stride or the "
        "dilation",
        extra);
  }
  const std::int64_t size =
      checked_product(inputs - 1, stride) + checked_product(taps - 1, dilation) + 1 + extra;
  if (size <= padding)
    refuse_call("conv_transpose2d: padding of {} leaves nothing of {} outputs", padding, size);
  return size - padding;
}

}  // namespace

Tensor conv2d(const Tensor& x, const Weights& weights, const ConvOptions& options,
              const Output& output) {
  return convolve_nhwc("conv2d", x, weights, options, output);
}

Tensor conv2d(const Tensor& x, const Tensor& weights, const std::optional<Tensor>& bias,
              const ConvOptions& options, const Output& output) {
  return convolve_nhwc("conv2d", x, {weights, bias}, options, output);
}

Tensor conv2d_nchwc(const Tensor& x, const Tensor& weights, const std::optional<Tensor>& bias,
                    const ConvOptions& options, const Output& output) {
  constexpr std::string_view kName = "conv2d_nchwc";
  const std::optional<Blocking>& blocking = x.geometry().blocking;
  if (x.dim() != 4 || !blocking || blocking->dim != 1) {
    refuse_call(
        "conv2d_nchwc: x must be NCHW, of rank 4, with blocked channels, but is {}; call "
        "to_format() first",
        to_string(x));
  }
  LayerFrame layer(kName, x, convolution_call(options), {as_ohwi(kName, weights), bias}, output);
  const std::vector<int> to_nhwc = {0, 2, 3, 1};
  const Tensor images = x.permute(to_nhwc);
  const Shape nhwc = layer.shape_of(images);
  const std::int64_t block = weights.dim() == 6 ? weights.size(5) : blocking->size;
  const Tensor result = layer.frame().result({nhwc[0], nhwc[3], nhwc[1], nhwc[2]},
                                             StorageFormat::Nchwc, static_cast<int>(block));
  layer.add(images, result.permute(to_nhwc));
  return layer.run(result, 1);
}

Tensor depthwise_conv2d(const Tensor& x, const Tensor& weights, const std::optional<Tensor>& bias,
                        const ConvOptions& options, const Output& output) {
  constexpr std::string_view kName = "depthwise_conv2d";
  const std::int64_t channels = as_images(kName, x).size(3);
  check_weights_rank(kName, weights.shape(), 4);
  if (weights.size(0) != 1 || channels < 1 || channels > INT32_MAX ||
      weights.size(3) % channels != 0) {
    refuse_call("{}: the weights must be [1, height, width, a multiple of x's {} channels], not {}",
                kName, channels, shape_string(weights.shape()));
  }
  if (options.groups != 1 && options.groups != channels) {
    refuse_call("{}: groups is {}, but each of the {} channels is a group", kName, options.groups,
                channels);
  }
  ConvOptions grouped = options;
  grouped.groups = static_cast<int>(channels);
  return convolve_nhwc(kName, x, {weights.transpose(0, 3), bias}, grouped, output);
}

Tensor conv1d(const Tensor& x, const Tensor& weights, const std::optional<Tensor>& bias,
              const Conv1dOptions& options, const Output& output) {
  if (x.dim() != 2 && x.dim() != 3) {
    refuse_call("conv1d: x must be [batch, length, channels] or [length, channels], not {}",
                shape_string(x.shape()));
  }
  check_weights_rank("conv1d", weights.shape(), 3);
  const Call call = convolution_call({{1, options.stride},
                                      {0, options.pad_before, 0, options.pad_after},
                                      {1, options.dilation},
                                      options.groups});
  LayerFrame layer("conv1d", x, call, {weights.unsqueeze(1), bias}, output);
  const auto as_row = [](const Tensor& tensor) {
    return as_images("conv1d", tensor.unsqueeze(-3));
  };
  const Shape nhwc = layer.shape_of(as_row(x));
  const Tensor result = layer.frame().result(x.dim() == 3 ? Shape{nhwc[0], nhwc[2], nhwc[3]}
                                                          : Shape{nhwc[2], nhwc[3]});
  layer.add(as_row(x), as_row(result));
  return layer.run(result);
}

Tensor conv_transpose2d(const Tensor& x, const Tensor& weights, const std::optional<Tensor>& bias,
                        const ConvOptions& options, Size2 output_padding, const Output& output) {
  constexpr std::string_view kName = "conv_transpose2d";
  const Tensor images = as_images(kName, x);
  check_weights_rank(kName, weights.shape(), 4);
  const Padding& pads = options.padding;
  if (std::min({pads.top, pads.left, pads.bottom, pads.right}) < 0) {
    refuse_call("{}: the padding must not be negative", kName);
  }
  const std::int64_t height = transposed_size(
      images.size(1), weights.size(1), options.stride.height, options.dilation.height,
      std::int64_t{pads.top} + pads.bottom, output_padding.height);
  const std::int64_t width =
      transposed_size(images.size(2), weights.size(2), options.stride.width, options.dilation.width,
                      std::int64_t{pads.left} + pads.right, output_padding.width);
  LayerFrame layer(kName, x,
                   convolution_call({.dilation = options.dilation, .groups = options.groups}),
                   {with_reversed_taps(weights), bias}, output);
  return finish_nhwc(layer, x,
                     spread_images(layer.frame(), images, weights.shape(), options, height, width));
}

Tensor linear(const Tensor& x, const Weights& weights, const Output& output) {
  return apply_linear(x, weights, output, nullptr);
}

Tensor linear(const Tensor& x, const Tensor& weights, const std::optional<Tensor>& bias,
              const Output& output) {
  return apply_linear(x, {weights, bias}, output, nullptr);
}

Tensor linear_relu(const Tensor& x, const Tensor& weights, const std::optional<Tensor>& bias,
                   const Output& output) {
  Output rectified = output;
  if (rectified.clamp.min < 0) rectified.clamp.min = 0;
  return linear(x, weights, bias, rectified);
}

Tensor matmul(const Tensor& a, const Tensor& b, const Output& output) {
  KernelFrame frame("matmul", {a, b}, with_product_scale(output, a, b.quantizer()));
  Tensor result = frame.result(frame.shape_of({.kind = CallKind::Matmul}, {a, b}));
  frame.add_final({.kind = CallKind::Matmul}, {a, b}, result);
  return frame.run(result);
}

Mlp::Mlp(std::vector<Layer> layers) : layers_(std::move(layers)) {
  if (layers_.empty()) refuse_call("Mlp: there must be at least one layer");
  for (std::size_t i = 0; i < layers_.size(); ++i) {
    const Shape& shape = layers_[i].weights.values().shape;
    check_weights_rank("Mlp", shape, 2);
    if (i > 0 && shape[1] != layers_[i - 1].weights.values().shape[0]) {
      refuse_call("Mlp: layer {} takes {} inputs, but layer {} gives {}", i, shape[1], i - 1,
                  layers_[i - 1].weights.values().shape[0]);
    }
  }
}

std::vector<Tensor> Mlp::activations(const Tensor& x) const {
  CallBatch batch(x.context());
  std::vector<Tensor> results;
  results.reserve(layers_.size());
  for (const Layer& layer : layers_) {
    results.push_back(
        apply_linear(results.empty() ? x : results.back(), layer.weights, layer.output, &batch));
  }
  batch.run();
  return results;
}

Tensor Mlp::operator()(const Tensor& x) const { return activations(x).back(); }

}  // namespace npusim::driver
