// Arithmetic and comparisons on tensors as PyTorch writes them (docs/tensors.md). They choose the
// result's type and quantizer themselves; the kernels of kernels.h let the caller choose.
#pragma once

#include <npusim/driver/kernels.h>
#include <npusim/driver/tensor.h>

#include <cstdint>
#include <variant>
#include <vector>

namespace npusim::driver {

// A tensor, or a number that stands for a real value. One term of each call must be a tensor.
using Term = std::variant<Tensor, std::int64_t, double>;

enum class Arithmetic { Add, Sub, Mul, Div };

// Plain integers are promoted and wrap as in PyTorch, but int32 saturates. Any other result is
// quantized. A divisor must be a number.
Tensor calculate(const Term& a, Arithmetic operation, const Term& b);
// a = a OPERATION b, in a's type and quantizer.
void calculate_(const Tensor& a, Arithmetic operation, const Term& b);
// A bool tensor. A quantized tensor is compared by its real values.
Tensor holds(const Tensor& a, Comparison comparison, const Term& b);
// PyTorch's `@`, which also takes vectors. A quantized result is int32.
Tensor matrix_product(const Tensor& a, const Tensor& b);
// index_put_() that adds the values, also where positions repeat.
void index_add_(const Tensor& tensor, const Indices& indices, const Tensor& values);

inline Tensor operator+(const Tensor& a, const Term& b) { return calculate(a, Arithmetic::Add, b); }
inline Tensor operator-(const Tensor& a, const Term& b) { return calculate(a, Arithmetic::Sub, b); }
inline Tensor operator*(const Tensor& a, const Term& b) { return calculate(a, Arithmetic::Mul, b); }
inline Tensor operator/(const Tensor& a, double b) { return calculate(a, Arithmetic::Div, b); }
inline Tensor operator-(const Tensor& a) { return a * std::int64_t{-1}; }

}  // namespace npusim::driver
