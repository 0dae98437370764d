// Operators on two tensors, which are broadcast as in NumPy. 8-bit and 16-bit operands are
// quantized; 32-bit and 64-bit integers stand for themselves.
#pragma once

#include "conformance/reference/rounding.h"
#include "conformance/reference/tensor.h"

namespace npusim::reference {

Tensor add(const Tensor& a, const Tensor& b, FusedActivation activation, const OutputSpec& output);
Tensor subtract(const Tensor& a, const Tensor& b, FusedActivation activation,
                const OutputSpec& output);
Tensor multiply(const Tensor& a, const Tensor& b, FusedActivation activation,
                const OutputSpec& output);
Tensor divide(const Tensor& a, const Tensor& b, FusedActivation activation,
              const OutputSpec& output);
// These two round the quotient down, and take integers of any width as they are.
Tensor floor_divide(const Tensor& a, const Tensor& b, const OutputSpec& output);
Tensor floor_modulo(const Tensor& a, const Tensor& b, const OutputSpec& output);
Tensor squared_difference(const Tensor& a, const Tensor& b, const OutputSpec& output);
Tensor prelu(const Tensor& input, const Tensor& slopes, const OutputSpec& output);
// These two choose between codes, and rescale nothing.
Tensor minimum(const Tensor& a, const Tensor& b, const OutputSpec& output);
Tensor maximum(const Tensor& a, const Tensor& b, const OutputSpec& output);
Tensor combine_reals(const Tensor& a, const Tensor& b, float (*combine)(float, float),
                     const OutputSpec& output);

enum class Comparison { Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual };

Tensor compare(Comparison comparison, const Tensor& a, const Tensor& b, const OutputSpec& output);
Tensor select(const Tensor& condition, const Tensor& a, const Tensor& b, const OutputSpec& output);

}  // namespace npusim::reference
