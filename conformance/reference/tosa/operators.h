// The operators of TOSA 1.0's integer profile, with its int16, int4 and double-rounding extensions.
// int4 tensors are held as int8, and int48 ones as int64.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "conformance/reference/tensor.h"

namespace npusim::reference::tosa {

struct Call {
  std::string name;  // "CONV2D"
  // Attributes, under the specification's names.
  std::map<std::string, double, std::less<>> scalars;
  std::map<std::string, std::vector<int>, std::less<>> lists;
  std::vector<Tensor> inputs;
  Type type = Type::Int8;  // these two of the result
  Shape shape;
};

struct Result {
  Tensor values;
  // The first rule that the operands' values break, such as that a sum fits its type. TOSA then
  // allows any result.
  std::string undefined;
};

bool supports(std::string_view name);
// Throws Refusal.
Result evaluate(const Call& call);

}  // namespace npusim::reference::tosa
