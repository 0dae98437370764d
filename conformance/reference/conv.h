// Operators that sum products. They take int8, uint8, int16 (with int8 weights) or float32, and
// `bias` may be null.
#pragma once

#include "conformance/reference/rounding.h"
#include "conformance/reference/tensor.h"
#include "conformance/reference/window.h"

namespace npusim::reference {

// The filter is [output channels, height, width, input channels of a group].
Tensor conv2d(const Tensor& input, const Tensor& filter, const Tensor* bias, const Sliding& sliding,
              FusedActivation activation, const OutputSpec& output);
// The filter is [1, height, width, input channels * depth multiplier].
Tensor depthwise_conv2d(const Tensor& input, const Tensor& filter, const Tensor* bias,
                        const Sliding& sliding, FusedActivation activation,
                        const OutputSpec& output);
// `sliding` is that of the convolution from `shape` back to the input. The filter is as conv2d's.
Tensor transpose_conv2d(const Tensor& input, const Tensor& filter, const Tensor* bias,
                        const Shape& shape, const Sliding& sliding, FusedActivation activation,
                        const OutputSpec& output);
// The weights are [outputs, inputs]. The result is [rows, outputs].
Tensor fully_connected(const Tensor& input, const Tensor& weights, const Tensor* bias,
                       FusedActivation activation, const OutputSpec& output);
// [..., rows, k] times [..., k, columns]; the leading dimensions are broadcast.
Tensor batch_matmul(const Tensor& a, const Tensor& b, const OutputSpec& output);

// The exact sums of (input - zero point) * (weight - zero point), as Int64, for callers with a
// rescaling of their own. Float32 operands give Float32 sums.
Tensor conv2d_sums(const Tensor& input, const Tensor& filter, const Sliding& sliding);

}  // namespace npusim::reference
