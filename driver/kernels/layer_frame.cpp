#include "driver/kernels/layer_frame.h"

#include <algorithm>
#include <utility>

#include "driver/lowering/filter_cache.h"
#include "driver/shapes/geometry.h"
#include "driver/shapes/refusal.h"
#include "model/base/integers.h"

namespace npusim::driver {
namespace {

bool gives_plain_sums(const Output& output, const Quantizer& weights) {
  return output.type == DataType::Int32 && !output.quantizer && !output.into &&
         output.clamp.min == Clamp().min && output.clamp.max == Clamp().max &&
         weights.is_per_channel() && !weights.scales().empty();
}

std::vector<Tensor> joined_operands(const Tensor& first, const std::vector<Tensor>& rest) {
  std::vector<Tensor> all = {first};
  all.insert(all.end(), rest.begin(), rest.end());
  return all;
}

}  // namespace

LayerWeights::LayerWeights(const Tensor& values, const std::optional<Tensor>& bias)
    : quantizer_(values.quantizer().value_or(Quantizer::per_tensor(1, 0))) {
  if (values.dtype() != DataType::Int16 && !varies_in_graph(values) &&
      !(bias && varies_in_graph(*bias))) {
    encoded_.emplace(values, bias);
    return;
  }
  if (quantizer_.is_per_channel() && quantizer_.axis() != 0) {
    refuse_call("per-channel weights need their scales along the output channels");
  }
  if (bias && bias->dtype() != DataType::Int32) {
    refuse_call("the bias must be int32, but is {}", to_string(bias->dtype()));
  }
  operands_.push_back(values.with_quantizer(std::nullopt));
  if (bias) operands_.push_back(*bias);
}

LayerFrame::LayerFrame(std::string_view name, const Tensor& x, Call call, LayerWeights weights,
                       const Output& output, CallBatch* batch)
    : frame_(name, joined_operands(x, weights.operands_),
             with_product_scale(output, x,
                                gives_plain_sums(output, weights.quantizer_)
                                    ? Quantizer::per_tensor(1, 0)
                                    : weights.quantizer_),
             batch),
      call_(std::move(call)),
      operands_(std::move(weights.operands_)) {
  frame_.allow_bricks();
  const float input_scale = frame_.affine_of(x.quantizer(), "x").scale;
  Quantizer& quantizer = weights.quantizer_;
  if (operands_.size() == 2) {
    Tensor& bias = operands_[1];
    if (bias.quantizer()) check_bias_unit(*bias.quantizer(), quantizer, bias.numel(), input_scale);
    bias = bias.with_quantizer(std::nullopt);
  }
  if (gives_plain_sums(output, quantizer)) {
    for (const float scale : quantizer.scales()) channel_scales_.push_back(input_scale * scale);
    quantizer = Quantizer::per_channel(std::vector<float>(channel_scales_.size(), 1),
                                       quantizer.zero_points(), 0);
    if (std::optional<Weights>& encoded = weights.encoded_) {
      FilterCache::check_bias(*encoded, input_scale);
      const std::vector<std::int64_t>& bias = encoded->bias();
      encoded = Weights(encoded->values(), quantizer,
                        Array::from_integers(DataType::Int64, {std::ssize(bias)}, bias));
    }
  }
  call_.weights = std::move(weights.encoded_);
  if (call_.weights) return;
  call_.kind = call_.kind == CallKind::Conv ? CallKind::DynamicConv : CallKind::DynamicLinear;
  call_.weight_quantizer = std::move(quantizer);
}

Shape LayerFrame::shape_of(const Tensor& input) const {
  return frame_.shape_of(call_, joined_operands(input, operands_));
}

void LayerFrame::add(const Tensor& input, const Tensor& destination) {
  frame_.add_final(call_, joined_operands(input, operands_), destination);
}

Tensor LayerFrame::run(const Tensor& result, int channel_axis) {
  if (channel_scales_.empty()) return frame_.run(result);
  const std::vector<int> zeros(channel_scales_.size());
  return frame_.run(
      result.with_quantizer(Quantizer::per_channel(channel_scales_, zeros, channel_axis)));
}

Call convolution_call(const ConvOptions& options) {
  return {.kind = CallKind::Conv,
          .stride = options.stride,
          .dilation = options.dilation,
          .padding = options.padding,
          .groups = options.groups};
}

Tensor spread_images(KernelFrame& frame, const Tensor& images, const Shape& weights,
                     const ConvOptions& options, std::int64_t height, std::int64_t width) {
  struct Axis {
    int dim;
    std::int64_t size;
    std::int64_t stride;
    std::int64_t dilation;
    std::int64_t pad_before;
  };
  const Axis axes[] = {
      {1, height, options.stride.height, options.dilation.height, options.padding.top},
      {2, width, options.stride.width, options.dilation.width, options.padding.left}};
  const auto reach = [&](const Axis& axis) {
    return checked_product(weights[axis.dim] - 1, axis.dilation);
  };
  Shape shape = images.shape();
  for (const Axis& axis : axes) shape[axis.dim] = checked_sum(axis.size, reach(axis));
  Tensor spread = frame.temporary(shape, images.dtype(), images.quantizer());
  frame.batch().fill(spread, frame.affine_of(images.quantizer(), "x").zero_point);

  // Pixel i lands at start + i * stride. Wide padding cuts off those at either end.
  Tensor from = frame.unblocked(images);
  Tensor to = spread;
  for (const Axis& axis : axes) {
    const std::int64_t start = reach(axis) - axis.pad_before;
    const std::int64_t first = start < 0 ? ceil_div(-start, axis.stride) : 0;
    to = to.slice(axis.dim, start + first * axis.stride, {}, axis.stride);
    from = from.slice(axis.dim, first, first + to.size(axis.dim));
    to = to.narrow(axis.dim, 0, from.size(axis.dim));
  }
  frame.batch().copy(to, from);
  return spread;
}

Tensor with_reversed_taps(const Tensor& weights) {
  Tensor view = weights.geometry().blocking ? weights.contiguous() : weights;
  for (const int dim : {1, 2}) {
    if (view.size(dim) > 1) view = stepped_view(view, dim, view.size(dim) - 1, view.size(dim), -1);
  }
  return view;
}

}  // namespace npusim::driver
