// TFLite's tables for functions of one quantized value. All their arithmetic is in float.
#pragma once

#include <array>
#include <cstdint>
#include <functional>

#include "conformance/reference/tensor.h"

namespace npusim::reference {

using RealFunction = std::function<float(float)>;

// 512 straight segments over the int16 codes.
class InterpolatedTable {
 public:
  InterpolatedTable(const RealFunction& function, const Quantization& input,
                    const Quantization& output);
  // Saturates the code first.
  std::int32_t operator()(std::int64_t code) const;

 private:
  std::array<std::int16_t, 513> knots_ = {};
};

// Directly for float32, code by code for 8 bits, and by interpolation for int16.
Tensor apply_function(const Tensor& input, const RealFunction& function, const OutputSpec& output);
// Refuses all but float32.
Tensor map_reals(const Tensor& input, const RealFunction& function, const OutputSpec& output);
// `function` sees and gives 8-bit or 16-bit codes without their zero points. Results saturate.
Tensor map_codes(const Tensor& input, const std::function<std::int64_t(std::int64_t)>& function,
                 const OutputSpec& output);

}  // namespace npusim::reference
