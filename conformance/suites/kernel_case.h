// One kernel call as plain data, which both the logical reference and the driver can run.
#pragma once

#include <npusim/driver/context.h>

#include <cmath>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "conformance/reference/rounding.h"
#include "conformance/reference/tensor.h"

namespace npusim::conformance {

struct KernelCase {
  std::string kernel;  // the driver's name for it
  // Weights and bias follow their input. An MLP has one such pair for each layer, and every hidden
  // layer is a ReLU with the output's quantization.
  std::vector<reference::Tensor> inputs;
  std::map<std::string, Shape> options;
  float real = 0;  // leaky ReLU's slope, or the value of padding
  reference::OutputSpec output;
  reference::Limits<float> clamp = {-HUGE_VALF, HUGE_VALF};
  std::optional<reference::Tensor> table;

  std::int64_t option(const std::string& name, std::size_t index = 0) const {
    return options.at(name).at(index);
  }
  bool flag(const std::string& name) const { return options.contains(name) && option(name) != 0; }
};

// The kernel, operands and options on one line.
std::string to_string(const KernelCase& test);

// The integer reference.
Array reference_result(const KernelCase& test);
// The same kernel on the real values of its inputs, quantized at the end.
Array float_reference_result(const KernelCase& test);

// Puts an operand on the device. Also makes the views that results are written into.
using Uploader =
    std::function<driver::Tensor(const Array&, const std::optional<driver::Quantizer>&)>;
Array driver_result(const KernelCase& test, const Uploader& upload,
                    const std::optional<driver::Tensor>& into = {});

Array to_array(const reference::Tensor& tensor);
std::optional<driver::Quantizer> to_quantizer(const reference::Quantization& quantization);

}  // namespace npusim::conformance
