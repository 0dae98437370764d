// What the TOSA kernels work with.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "conformance/reference/indexing.h"
#include "conformance/reference/tosa/operators.h"

namespace npusim::reference::tosa {

// A call, and its result as far as it has been computed.
class Evaluation {
 public:
  explicit Evaluation(const Call& call) : call_(call), result_{Tensor(call.type, call.shape), {}} {}

  // These refuse what is missing, or has another rank or size.
  const Tensor& input(std::size_t position) const;
  const Tensor& input(std::size_t position, int rank) const;
  std::int64_t scalar_input(std::size_t position) const;
  Shape list_input(std::size_t position, std::size_t size) const;
  std::int64_t attribute(std::string_view name) const;
  Shape list_attribute(std::string_view name, std::size_t size) const;
  int axis() const;  // of the first input

  const std::vector<Tensor>& inputs() const { return call_.inputs; }
  Type type() const { return call_.type; }
  const Shape& shape() const { return call_.shape; }
  // Refuses a result that is declared with another shape.
  void expect_shape(const Shape& computed) const;

  // States a rule on values, without which the result is undefined.
  void assume(bool holds, const char* broken) {
    if (!holds && result_.undefined.empty()) result_.undefined = broken;
  }
  // A value must fit the result's type, unless it is wrapped or saturated.
  void put(std::int64_t index, std::int64_t value);
  void put_wrapped(std::int64_t index, std::int64_t value) {
    result_.values.set_integer(index, value);
  }
  void put_saturated(std::int64_t index, std::int64_t value) {
    result_.values.set_saturated(index, value);
  }

  Result finish() { return std::move(result_); }

 private:
  const Call& call_;
  Result result_;
};

using Kernel = void (*)(Evaluation&);
using Kernels = std::map<std::string_view, Kernel>;

Kernels elementwise_kernels();
Kernels window_kernels();
Kernels movement_kernels();

// (value * multiplier + rounding) / 2^shift, rounded down. The sum wraps, as no valid one does.
std::int64_t scale(std::int64_t value, std::int64_t multiplier, std::int64_t rounding, int shift);

}  // namespace npusim::reference::tosa
