#include "conformance/reference/window.h"

#include <algorithm>

namespace npusim::reference {

AxisWalk::AxisWalk(Padding padding, const WindowAxis& axis, std::int64_t inputs, std::int64_t taps)
    : inputs_(inputs),
      taps_(taps),
      stride_(axis.stride),
      dilation_(axis.dilation),
      pad_before_(axis.pad_before) {
  require(stride_ > 0 && dilation_ > 0 && taps > 0,
          "strides, dilations and window sizes must be positive");
  require(axis.pad_before >= 0 && axis.pad_after >= 0, "padding must not be negative");
  const std::int64_t extent = (taps - 1) * dilation_ + 1;
  if (padding == Padding::Same) {
    outputs_ = (inputs + stride_ - 1) / stride_;
    pad_before_ = std::max<std::int64_t>((outputs_ - 1) * stride_ + extent - inputs, 0) / 2;
  } else {
    const std::int64_t padded = inputs + axis.pad_before + axis.pad_after;
    require(padded >= extent, "the window is larger than the input");
    outputs_ = (padded - extent) / stride_ + 1;
  }
}

std::int64_t AxisWalk::taps_below(std::int64_t output, std::int64_t index) const {
  return std::clamp<std::int64_t>((index - input(output, 0) + dilation_ - 1) / dilation_, 0, taps_);
}

Nhwc::Nhwc(const Shape& shape) {
  if (shape.size() != 4) throw Refusal("four dimensions are needed, not " + describe(shape));
  require(count_of(shape) > 0, "a feature map or a filter is empty");
  batches = shape[0];
  height = shape[1];
  width = shape[2];
  depth = shape[3];
}

void require_bounded_work(std::int64_t results, std::int64_t steps_each) {
  require(static_cast<double>(results) * static_cast<double>(steps_each) <= 0x1p36,
          "the operator needs more than 2^36 steps");
}

}  // namespace npusim::reference
