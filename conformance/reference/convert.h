// Changes of type and scale.
#pragma once

#include "conformance/reference/tensor.h"

namespace npusim::reference {

// From Float32, round(real / scale) + zero point with ties away from zero. From codes, an integer
// rescaling.
Tensor quantize(const Tensor& input, const OutputSpec& output);
Tensor dequantize(const Tensor& input, const OutputSpec& output = {Type::Float32});
// Ignores quantization. Reals are cut toward zero.
Tensor cast(const Tensor& input, const OutputSpec& output);

}  // namespace npusim::reference
