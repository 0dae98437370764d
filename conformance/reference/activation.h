// Functions of one value, on float32 or on 8-bit and 16-bit codes.
#pragma once

#include "conformance/reference/rounding.h"
#include "conformance/reference/tensor.h"

namespace npusim::reference {

// The ReLU family. Codes are rescaled first.
Tensor clip(const Tensor& input, Limits<float> limits, const OutputSpec& output);
Tensor leaky_relu(const Tensor& input, float slope, const OutputSpec& output);
Tensor absolute(const Tensor& input, const OutputSpec& output);
Tensor negate(const Tensor& input, const OutputSpec& output);
// For int16 these two give units of 2^-15, whatever the output's scale.
Tensor logistic(const Tensor& input, const OutputSpec& output);
Tensor hyperbolic_tangent(const Tensor& input, const OutputSpec& output);
Tensor hard_swish(const Tensor& input, const OutputSpec& output);
Tensor elu(const Tensor& input, const OutputSpec& output);
Tensor gelu(const Tensor& input, bool approximate, const OutputSpec& output);
Tensor exponential(const Tensor& input, const OutputSpec& output);
Tensor logarithm(const Tensor& input, const OutputSpec& output);
Tensor square_root(const Tensor& input, const OutputSpec& output);
Tensor inverse_square_root(const Tensor& input, const OutputSpec& output);

}  // namespace npusim::reference
