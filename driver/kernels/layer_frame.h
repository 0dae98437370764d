// What convolutions and linear layers do with their weights.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "driver/kernels/kernel_frame.h"

namespace npusim::driver {

// Weights that the host encodes for the MAC array, or else tensors that the stream reads: those
// that are int16, and those that a graph computes from its inputs.
class LayerWeights {
 public:
  LayerWeights(const Weights& weights) : quantizer_(weights.quantizer()), encoded_(weights) {}
  LayerWeights(const Tensor& values, const std::optional<Tensor>& bias);

 private:
  friend class LayerFrame;

  Quantizer quantizer_;
  std::optional<Weights> encoded_;
  std::vector<Tensor> operands_;
};

class LayerFrame {
 public:
  // `call` is a Conv or Linear without its weights.
  LayerFrame(std::string_view name, const Tensor& x, Call call, LayerWeights weights,
             const Output& output, CallBatch* batch = nullptr);

  KernelFrame& frame() { return frame_; }
  Shape shape_of(const Tensor& input) const;
  void add(const Tensor& input, const Tensor& destination);
  // As KernelFrame::run(). Plain sums of per-channel weights get their scales along this axis.
  Tensor run(const Tensor& result, int channel_axis = -1);

 private:
  KernelFrame frame_;
  Call call_;
  std::vector<Tensor> operands_;
  std::vector<float> channel_scales_;
};

Call convolution_call(const ConvOptions& options);
// Refuses a bias whose scale is not the input's times the weights'.
void check_bias_unit(const Quantizer& bias, const Quantizer& weights, std::int64_t outputs,
                     float input_scale);

// NHWC images with stride - 1 zeros between their pixels, and the padding with which a convolution
// of stride 1 over them undoes one with these options that has `size` inputs.
Tensor spread_images(KernelFrame& frame, const Tensor& images, const Shape& weights,
                     const ConvOptions& options, std::int64_t height, std::int64_t width);
// A view of OHWI weights with the taps in reverse order.
Tensor with_reversed_taps(const Tensor& weights);

}  // namespace npusim::driver
