// Resizing NHWC maps. Codes are not rescaled.
#pragma once

#include <cstdint>

#include "conformance/reference/tensor.h"

namespace npusim::reference {

struct Resizing {
  std::int64_t height = 1;
  std::int64_t width = 1;
  bool align_corners = false;
  bool half_pixel_centers = false;
};

Tensor resize_nearest(const Tensor& input, const Resizing& resizing, const OutputSpec& output);
// Signed codes use positions with 10 fractional bits; uint8 and float32 use float.
Tensor resize_bilinear(const Tensor& input, const Resizing& resizing, const OutputSpec& output);

}  // namespace npusim::reference
