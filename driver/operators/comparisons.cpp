#include <cmath>
#include <optional>

#include "driver/operators/terms.h"
#include "driver/tensor/state.h"

namespace npusim::driver {
namespace {

// A graph holds no view as another type, so there the zeros and ones stay uint8.
Tensor as_truths(const Tensor& zeros_and_ones) {
  const bool captured = TensorAccess::state(zeros_and_ones.context()).recorder != nullptr;
  return captured ? zeros_and_ones : zeros_and_ones.view_dtype(DataType::Bool);
}

Tensor all_alike(const Tensor& like, bool truth) {
  Tensor result = like.context().empty(like.shape(), DataType::UInt8);
  result.fill_(truth ? 1 : 0);
  return result;
}

// `bound` may lie one past the type's range.
Tensor compare_with_bound(const Tensor& codes, bool below, std::int64_t bound) {
  if (bound > max_value(codes.dtype())) return all_alike(codes, below);
  return compare(codes, number_tensor(codes.context(), bound),
                 below ? Comparison::Less : Comparison::GreaterEqual);
}

// Real values rise with their codes, so the host finds the codes at which they reach and pass the
// number. The result is then exactly that of comparing dequantize()'s values.
Tensor compare_with_number(const Tensor& tensor, Comparison comparison, double number) {
  if (std::isnan(number)) return all_alike(tensor, comparison == Comparison::NotEqual);
  const std::optional<Quantizer>& quantizer = tensor.quantizer();
  const auto real_of = [&](std::int64_t code) -> double {
    if (!quantizer) return static_cast<double>(code);
    return static_cast<float>(code - quantizer->zero_point()) * quantizer->scale();
  };
  const auto first_code_past = [&](bool or_equal) {
    std::int64_t low = min_value(tensor.dtype());
    std::int64_t high = max_value(tensor.dtype()) + 1;
    const double limit = quantizer ? static_cast<float>(number) : number;
    while (low < high) {
      const std::int64_t middle = low + (high - low) / 2;
      const bool past = or_equal ? real_of(middle) >= limit : real_of(middle) > limit;
      if (past) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return low;
  };
  const std::int64_t reach = first_code_past(true);
  const std::int64_t pass = first_code_past(false);
  const Tensor codes = tensor.with_quantizer(std::nullopt);
  switch (comparison) {
    case Comparison::Less:
      return compare_with_bound(codes, true, reach);
    case Comparison::LessEqual:
      return compare_with_bound(codes, true, pass);
    case Comparison::Greater:
      return compare_with_bound(codes, false, pass);
    case Comparison::GreaterEqual:
      return compare_with_bound(codes, false, reach);
    case Comparison::Equal:
    case Comparison::NotEqual:
      break;
  }
  if (pass == reach + 1) return compare(codes, number_tensor(codes.context(), reach), comparison);
  const Tensor reaches = compare_with_bound(codes, false, reach);
  return compare(reaches, compare_with_bound(codes, false, pass),
                 comparison == Comparison::Equal ? Comparison::NotEqual : Comparison::Equal);
}

}  // namespace

Tensor holds(const Tensor& a, Comparison comparison, const Term& b) {
  const Tensor left = as_numbers(a);
  const auto* other = std::get_if<Tensor>(&b);
  if (other == nullptr) return as_truths(compare_with_number(left, comparison, number_of(b)));
  const Tensor right = as_numbers(*other);
  // Under one quantizer the codes decide, which also serves per-channel scales.
  if (left.quantizer() == right.quantizer() && left.shape() == right.shape()) {
    return as_truths(
        compare(left.with_quantizer(std::nullopt), right.with_quantizer(std::nullopt), comparison));
  }
  return as_truths(compare(left, right, comparison));
}

}  // namespace npusim::driver
