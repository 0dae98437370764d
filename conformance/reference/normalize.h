// Operators that normalize along the last axis. Quantized results have the scale that TFLite fixes
// for each, whatever the output states.
#pragma once

#include "conformance/reference/tensor.h"

namespace npusim::reference {

Tensor softmax(const Tensor& input, float beta, const OutputSpec& output);
Tensor log_softmax(const Tensor& input, const OutputSpec& output);
Tensor l2_normalize(const Tensor& input, const OutputSpec& output);

}  // namespace npusim::reference
