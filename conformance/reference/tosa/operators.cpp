#include "conformance/reference/tosa/operators.h"

#include <algorithm>

#include "conformance/reference/tosa/evaluation.h"

namespace npusim::reference::tosa {
namespace {

const Kernels& all_kernels() {
  static const Kernels kernels = [] {
    Kernels all = elementwise_kernels();
    all.merge(window_kernels());
    all.merge(movement_kernels());
    return all;
  }();
  return kernels;
}

// Keeps every sum and product of a few sizes far from overflow.
Shape checked_sizes(Shape sizes, std::size_t count) {
  require(sizes.size() == count, "a list of sizes has the wrong length");
  const auto is_huge = [](std::int64_t size) {
    return size < -kMaxElements || size > kMaxElements;
  };
  require(std::ranges::none_of(sizes, is_huge), "a size, stride or padding is out of range");
  return sizes;
}

}  // namespace

const Tensor& Evaluation::input(std::size_t position) const {
  require(position < call_.inputs.size(), "it has too few inputs");
  return call_.inputs[position];
}

const Tensor& Evaluation::input(std::size_t position, int rank) const {
  require(input(position).rank() == rank, "an input has the wrong rank");
  return input(position);
}

std::int64_t Evaluation::scalar_input(std::size_t position) const {
  require(input(position).size() == 1, "a zero point, shift or condition must be one value");
  const std::int64_t value = input(position).integer(0);
  require(value >= INT32_MIN && value <= INT32_MAX, "a zero point is out of range");
  return value;
}

Shape Evaluation::list_input(std::size_t position, std::size_t size) const {
  return checked_sizes(input(position).integers(), size);
}

std::int64_t Evaluation::attribute(std::string_view name) const {
  const auto found = call_.scalars.find(name);
  if (found == call_.scalars.end()) throw Refusal("it lacks the attribute " + std::string(name));
  return static_cast<std::int64_t>(std::clamp(found->second, -0x1p62, 0x1p62));
}

Shape Evaluation::list_attribute(std::string_view name, std::size_t size) const {
  const auto found = call_.lists.find(name);
  if (found == call_.lists.end()) throw Refusal("it lacks the attribute " + std::string(name));
  return checked_sizes({found->second.begin(), found->second.end()}, size);
}

int Evaluation::axis() const { return checked_axis(attribute("axis"), input(0).rank()); }

void Evaluation::expect_shape(const Shape& computed) const {
  if (computed == shape()) return;
  throw Refusal("the result has shape " + describe(computed) + ", but is declared as " +
                describe(shape()));
}

void Evaluation::put(std::int64_t index, std::int64_t value) {
  constexpr std::int64_t kInt48 = std::int64_t{1} << 47;
  put_wrapped(index, value);
  assume(type() == Type::Int64 ? value >= -kInt48 && value < kInt48
                               : result_.values.integer(index) == value,
         "a result does not fit its type");
}

std::int64_t scale(std::int64_t value, std::int64_t multiplier, std::int64_t rounding, int shift) {
  const std::uint64_t sum =
      static_cast<std::uint64_t>(value) * static_cast<std::uint64_t>(multiplier) +
      static_cast<std::uint64_t>(rounding);
  return static_cast<std::int64_t>(sum) >> shift;
}

bool supports(std::string_view name) { return all_kernels().contains(name); }

Result evaluate(const Call& call) {
  require(supports(call.name), "the operator is not in TOSA's integer profile");
  // No operator but these computes on 48 bits, so no other needs to guard against overflow.
  const bool takes_wide = call.name == "RESCALE" || movement_kernels().contains(call.name);
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    const Tensor& input = call.inputs[i];
    const bool is_bias_or_size = i > 0 && window_kernels().contains(call.name) && input.rank() == 1;
    if (input.type() == Type::Int64 && !takes_wide && !is_bias_or_size) refuse_type(input.type());
  }
  Evaluation evaluation(call);
  all_kernels().at(call.name)(evaluation);
  return evaluation.finish();
}

}  // namespace npusim::reference::tosa
