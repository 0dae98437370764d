#include "conformance/tensors/tolerance.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "model/base/errors.h"

namespace npusim::conformance {
namespace {

// The scale of the operator that dequantizes the tensor, or a view of it. 0 if there is none.
double dequantizing_step(const driver::Model& model, int tensor) {
  const auto& operators = model.graph.operators;
  const auto writes_it = [&](const driver::tflite::Operator& op) {
    return std::ranges::any_of(op.outputs, [&](int output) {
      const auto& place = model.tensors[output].planned_offset;
      return output == tensor || (place && place == model.tensors[tensor].planned_offset);
    });
  };
  const auto writer = std::find_if(operators.rbegin(), operators.rend(), writes_it);
  if (writer == operators.rend() || writer->inputs.empty() || writer->inputs[0] < 0) return 0;
  if (writer->name == "DEQUANTIZE") return model.tensors[writer->inputs[0]].quantization.scale();
  if (writer->name.find("::dequantize_per_tensor.") == std::string::npos ||
      writer->arguments.size() < 2 || writer->arguments[1].values.empty()) {
    return 0;
  }
  const auto* scale = std::get_if<double>(writer->arguments[1].values.data());
  return scale == nullptr ? 0 : *scale;
}

}  // namespace

Tolerance::Tolerance(const driver::Model& model, int output, double amount)
    : amount_(amount), step_(dequantizing_step(model, model.outputs[output])) {
  if (!(amount >= 0) || std::isinf(amount) || (amount > 1 && amount != std::floor(amount))) {
    throw Error(fmt::format("{} takes a whole number of steps, or a fraction below 1, not {}",
                            option("tolerance"), amount));
  }
  const auto is_real = [&](int tensor) { return is_float(model.tensors[tensor].type); };
  if (amount > 0 && amount < 1 && std::ranges::none_of(model.outputs, is_real)) {
    throw Error(fmt::format("the outputs are integers, so {} must be a whole number of codes",
                            option("tolerance")));
  }
}

double Tolerance::distance(const Array& expected, const Array& actual, std::int64_t index) const {
  const double wanted = expected.real(index);
  const double difference = std::abs(actual.real(index) - wanted);
  if (!is_float(actual.type) || amount_ < 1) return difference;
  // Both values are rounded products, so a whole number of steps can be a little more.
  constexpr double kSlack = 0.01;
  if (step_ > 0) return difference / step_ - kSlack;
  const int digits = actual.type == DataType::Float32 ? std::numeric_limits<float>::digits
                                                      : std::numeric_limits<double>::digits;
  int exponent = 0;
  std::frexp(std::max(std::abs(wanted), double{std::numeric_limits<float>::min()}), &exponent);
  return std::ldexp(difference, digits - exponent);
}

std::int64_t Tolerance::apply(Array& expected, const Array& actual) const {
  if (amount_ == 0 || actual.type == DataType::Bool) return 0;
  std::int64_t changed = 0;
  const int size = element_bytes(actual.type);
  for (std::int64_t i = 0; i < actual.size(); ++i) {
    std::uint8_t* wanted = &expected.bytes[i * size];
    const std::uint8_t* got = &actual.bytes[i * size];
    const bool both_nan = std::isnan(expected.real(i)) && std::isnan(actual.real(i));
    if (std::memcmp(wanted, got, size) == 0 ||
        !(both_nan || distance(expected, actual, i) <= amount_)) {
      continue;
    }
    std::memcpy(wanted, got, size);
    ++changed;
  }
  return changed;
}

}  // namespace npusim::conformance
