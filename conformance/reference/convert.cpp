#include "conformance/reference/convert.h"

#include <cmath>

#include "conformance/reference/indexing.h"
#include "conformance/reference/rounding.h"

namespace npusim::reference {
namespace {

// Finds the entry of a tensor's quantization that an element uses.
class ChannelOf {
 public:
  explicit ChannelOf(const Tensor& tensor) {
    if (tensor.quantization().scales.size() <= 1) return;
    const int axis = checked_axis(tensor.quantization().axis, tensor.rank());
    channels_ = tensor.shape()[axis];
    stride_ = product_of(tensor.shape(), axis + 1, tensor.rank());
  }
  std::int64_t operator()(std::int64_t index) const { return index / stride_ % channels_; }

 private:
  std::int64_t channels_ = 1;
  std::int64_t stride_ = 1;
};

Tensor requantize(const Tensor& input, const OutputSpec& output) {
  require(input.quantization().scales.size() <= 1 && output.quantization.scales.size() <= 1,
          "codes with a scale per channel cannot be rescaled");
  if (input.type() == Type::Int64) refuse_type(input.type());
  Tensor result(output, input.shape());
  const Multiplier multiplier = Multiplier::of(double{input.scale()} / result.scale());
  const std::int64_t from = input.zero_point();
  const std::int64_t to = result.zero_point();
  for (std::int64_t i = 0; i < input.size(); ++i) {
    result.set_saturated(i, rescale(input.integer(i) - from, multiplier) + to);
  }
  return result;
}

}  // namespace

Tensor quantize(const Tensor& input, const OutputSpec& output) {
  if (input.type() != Type::Float32) return requantize(input, output);
  Tensor result(output, input.shape());
  const ChannelOf channel_of(result);
  for (std::int64_t i = 0; i < input.size(); ++i) {
    const std::int64_t channel = channel_of(i);
    const float steps = input.real(i) / output.quantization.scale(channel);
    result.set_saturated(
        i, round_into(steps, INT32_MIN, INT32_MAX) + output.quantization.zero_point(channel));
  }
  return result;
}

Tensor dequantize(const Tensor& input, const OutputSpec& output) {
  Tensor result(output, input.shape());
  const ChannelOf channel_of(input);
  for (std::int64_t i = 0; i < input.size(); ++i) {
    const std::int64_t channel = channel_of(i);
    const double steps =
        static_cast<double>(input.integer(i)) - input.quantization().zero_point(channel);
    result.set_real(i, static_cast<float>(steps * input.quantization().scale(channel)));
  }
  return result;
}

Tensor cast(const Tensor& input, const OutputSpec& output) {
  Tensor result(output, input.shape());
  const bool from_real = input.type() == Type::Float32;
  for (std::int64_t i = 0; i < input.size(); ++i) {
    if (output.type == Type::Float32) {
      result.set_real(i, from_real ? input.real(i) : static_cast<float>(input.integer(i)));
    } else if (!from_real) {
      result.set_integer(i, input.integer(i));
    } else if (output.type == Type::Bool) {
      result.set_integer(i, input.real(i) != 0);
    } else {
      result.set_saturated(i, round_into(std::trunc(input.real(i)), INT64_MIN, INT64_MAX));
    }
  }
  return result;
}

}  // namespace npusim::reference
