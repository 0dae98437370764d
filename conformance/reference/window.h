// How a convolution's or a pool's window moves over a feature map.
#pragma once

#include <cstdint>

#include "conformance/reference/tensor.h"

namespace npusim::reference {

enum class Padding { Valid, Same };

struct WindowAxis {
  int stride = 1;
  int dilation = 1;
  int pad_before = 0;  // both for Padding::Valid only
  int pad_after = 0;
};

struct Sliding {
  Padding padding = Padding::Valid;
  WindowAxis y;
  WindowAxis x;
};

// One axis of a window, placed on an input.
class AxisWalk {
 public:
  AxisWalk(Padding padding, const WindowAxis& axis, std::int64_t inputs, std::int64_t taps);

  std::int64_t outputs() const { return outputs_; }
  // The input index under a tap.
  std::int64_t input(std::int64_t output, std::int64_t tap) const {
    return output * stride_ + tap * dilation_ - pad_before_;
  }
  // The taps that are not padding are [first_tap, end_tap).
  std::int64_t first_tap(std::int64_t output) const { return taps_below(output, 0); }
  std::int64_t end_tap(std::int64_t output) const { return taps_below(output, inputs_); }

 private:
  std::int64_t taps_below(std::int64_t output, std::int64_t index) const;

  std::int64_t inputs_;
  std::int64_t taps_;
  std::int64_t stride_;
  std::int64_t dilation_;
  std::int64_t pad_before_;
  std::int64_t outputs_ = 0;
};

// The sizes of a tensor that must have four dimensions.
struct Nhwc {
  explicit Nhwc(const Shape& shape);

  // The flat index of a pixel's first channel.
  std::int64_t pixel(std::int64_t n, std::int64_t y, std::int64_t x) const {
    return ((n * height + y) * width + x) * depth;
  }

  std::int64_t batches;
  std::int64_t height;
  std::int64_t width;
  std::int64_t depth;
};

// Refuses an operator that would take many minutes.
void require_bounded_work(std::int64_t results, std::int64_t steps_each);

}  // namespace npusim::reference
