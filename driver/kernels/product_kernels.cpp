// Convolutions, linear layers and matmul.
#include "driver/kernels/kernel_frame.h"
#include "driver/lowering/call_shapes.h"
#include "driver/shapes/geometry.h"
#include "driver/shapes/refusal.h"

namespace npusim::driver {
namespace {

Call convolution_call(const Weights& weights, const ConvOptions& options) {
  return {.kind = CallKind::Conv,
          .stride = options.stride,
          .dilation = options.dilation,
          .padding = options.padding,
          .groups = options.groups,
          .weights = weights};
}

Tensor convolve_nhwc(std::string_view name, const Tensor& x, const Weights& weights,
                     const ConvOptions& options, const Output& output) {
  KernelFrame frame(name, {x}, with_product_scale(output, x, weights.quantizer()));
  const Tensor images = as_images(name, x);
  Shape shape = frame.shape_of(convolution_call(weights, options), {images});
  if (x.dim() == 3) shape.erase(shape.begin());
  Tensor result = frame.result(shape);
  frame.add_final(convolution_call(weights, options), {images}, as_images(name, result));
  return frame.run(result);
}

Tensor apply_linear(const Tensor& x, const Weights& weights, const Output& output,
                    CallBatch* batch) {
  KernelFrame frame("linear", {x}, with_product_scale(output, x, weights.quantizer()), batch);
  const Call call = {.kind = CallKind::Linear, .weights = weights};
  Tensor result = frame.result(frame.shape_of(call, {x}));
  frame.add_final(call, {x}, result);
  return frame.run(result);
}

}  // namespace

Tensor conv2d(const Tensor& x, const Weights& weights, const ConvOptions& options,
              const Output& output) {
  return convolve_nhwc("conv2d", x, weights, options, output);
}

Tensor conv2d(const Tensor& x, const Tensor& weights, const std::optional<Tensor>& bias,
              const ConvOptions& options, const Output& output) {
  return conv2d(x, Weights(weights, bias), options, output);
}

Tensor conv2d_nchwc(const Tensor& x, const Tensor& weights, const std::optional<Tensor>& bias,
                    const ConvOptions& options, const Output& output) {
  KernelFrame frame("conv2d_nchwc", {x}, with_product_scale(output, x, weights.quantizer()));
  const std::optional<Blocking>& blocking = x.geometry().blocking;
  if (x.dim() != 4 || !blocking || blocking->dim != 1) {
    refuse_call(
        "conv2d_nchwc: x must be NCHW, of rank 4, with blocked channels, but is {}; call "
        "to_format() first",
        to_string(x));
  }
  check_weights_rank(frame.name(), weights.shape(), 4);
  const std::vector<int> to_nhwc = {0, 2, 3, 1};
  const Tensor images = x.permute(to_nhwc);
  const Weights ohwi(weights.permute(to_nhwc), bias);
  const Shape nhwc = frame.shape_of(convolution_call(ohwi, options), {images});
  Tensor result = frame.result({nhwc[0], nhwc[3], nhwc[1], nhwc[2]}, StorageFormat::Nchwc,
                               static_cast<int>(blocking->size));
  frame.add_final(convolution_call(ohwi, options), {images}, result.permute(to_nhwc));
  return frame.run(result);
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
  return convolve_nhwc(kName, x, Weights(weights.transpose(0, 3), bias), grouped, output);
}

Tensor linear(const Tensor& x, const Weights& weights, const Output& output) {
  return apply_linear(x, weights, output, nullptr);
}

Tensor linear(const Tensor& x, const Tensor& weights, const std::optional<Tensor>& bias,
              const Output& output) {
  return linear(x, Weights(weights, bias), output);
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

Tensor Mlp::operator()(const Tensor& x) const {
  CallBatch batch(x.context());
  Tensor result = x;
  for (const Layer& layer : layers_) {
    result = apply_linear(result, layer.weights, layer.output, &batch);
  }
  batch.run();
  return result;
}

}  // namespace npusim::driver
