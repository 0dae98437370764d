// TFLite's operators by name, on the kernels of this folder.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "conformance/reference/tensor.h"

namespace npusim::reference {

struct Call {
  std::string name;                                    // "CONV_2D"
  std::map<std::string, double, std::less<>> options;  // under TFLite's field names
  // In TFLite's order, and null where one is left out. An LSTM or SVDF updates its state here.
  std::vector<Tensor*> inputs;
  std::vector<OutputSpec> outputs;  // with their shapes
};

bool supports(std::string_view name);
// Throws Refusal.
std::vector<Tensor> evaluate(const Call& call);

}  // namespace npusim::reference
