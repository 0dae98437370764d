// Reductions. Axes may be negative or repeated. A reduced axis keeps size 1, unless the output
// states its shape.
#pragma once

#include <cstdint>
#include <vector>

#include "conformance/reference/tensor.h"

namespace npusim::reference {

enum class Reduction { Sum, Mean, Min, Max };

Tensor reduce(Reduction reduction, const Tensor& input, const std::vector<std::int64_t>& axes,
              const OutputSpec& output);
// The first of equal values wins.
Tensor arg_max(const Tensor& input, std::int64_t axis, const OutputSpec& output);
Tensor arg_min(const Tensor& input, std::int64_t axis, const OutputSpec& output);
// The positions of the k largest values along the last axis, largest first, and those values.
struct TopK {
  Tensor values;
  Tensor indices;
};
TopK top_k(const Tensor& input, std::int64_t k, const OutputSpec& values,
           const OutputSpec& indices);

}  // namespace npusim::reference
