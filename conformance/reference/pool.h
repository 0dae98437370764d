// Pools over NHWC maps. Padding takes no part, and codes are not rescaled.
#pragma once

#include "conformance/reference/rounding.h"
#include "conformance/reference/tensor.h"
#include "conformance/reference/window.h"

namespace npusim::reference {

struct PoolWindow {
  int height = 1;
  int width = 1;
  Sliding sliding;
};

Tensor max_pool(const Tensor& input, const PoolWindow& window, FusedActivation activation,
                const OutputSpec& output);
// Averages the codes, zero point included, with ties away from zero.
Tensor average_pool(const Tensor& input, const PoolWindow& window, FusedActivation activation,
                    const OutputSpec& output);
// The root of the mean square, for float32.
Tensor l2_pool(const Tensor& input, const PoolWindow& window, FusedActivation activation,
               const OutputSpec& output);

}  // namespace npusim::reference
