// Sums of many terms. TFLite has no int8 kernels for these, so int8 follows TFLite Micro.
#pragma once

#include <cstdint>
#include <vector>

#include "conformance/reference/tensor.h"

namespace npusim::reference {

// The terms have one size, one type and one quantization.
Tensor add_all(const std::vector<const Tensor*>& terms, const OutputSpec& output);

struct Accumulation {
  std::int64_t axis = 0;
  bool exclusive = false;  // each sum leaves out its own element
  bool backwards = false;
};

Tensor cumulative_sum(const Tensor& input, const Accumulation& how, const OutputSpec& output);

}  // namespace npusim::reference
