#include "conformance/reference/sums.h"

#include "conformance/reference/indexing.h"
#include "conformance/reference/rounding.h"

namespace npusim::reference {
namespace {

// A running sum of elements of tensors that are like `form`. Integers wrap.
class RunningSum {
 public:
  RunningSum(const Tensor& form, const OutputSpec& output)
      : real_(form.type() == Type::Float32), quantized_(bytes_of(form.type()) <= 2) {
    require_same_type(form.type(), output.type);
    if (!quantized_) return;
    if (form.type() != Type::Int8) refuse_type(form.type());
    zero_point_ = form.zero_point();
    to_output_ =
        Multiplier::of(form.scale() / (double{1 << kFractionBits} * output.quantization.scale()));
    // TFLite Micro starts from the code 0, not from real zero.
    add_code(0);
  }

  void add(const Tensor& tensor, std::int64_t index) {
    if (real_) {
      real_sum_ += tensor.real(index);
    } else {
      add_code(tensor.integer(index));
    }
  }

  void store(Tensor& result, std::int64_t index) const {
    if (real_) return result.set_real(index, real_sum_);
    const auto sum = static_cast<std::int64_t>(sum_);
    if (!quantized_) return result.set_integer(index, sum);
    const std::int64_t code = rescale(sum << kFractionBits, to_output_);
    result.set_saturated(index, code + result.zero_point());
  }

 private:
  static constexpr int kFractionBits = 19;

  void add_code(std::int64_t code) { sum_ += static_cast<std::uint64_t>(code - zero_point_); }

  bool real_;
  bool quantized_;
  std::int64_t zero_point_ = 0;
  Multiplier to_output_;
  float real_sum_ = 0;
  std::uint64_t sum_ = 0;
};

}  // namespace

Tensor add_all(const std::vector<const Tensor*>& terms, const OutputSpec& output) {
  require(!terms.empty(), "an input is missing");
  const Tensor& first = *terms[0];
  for (const Tensor* term : terms) {
    require_same_type(term->type(), first.type());
    require(term->size() == first.size() && term->quantization() == first.quantization(),
            "the terms must have one shape and one quantization");
  }
  Tensor result(output, first.shape());
  const RunningSum start(first, output);
  for (std::int64_t i = 0; i < result.size(); ++i) {
    RunningSum sum = start;
    for (const Tensor* term : terms) sum.add(*term, i);
    sum.store(result, i);
  }
  return result;
}

Tensor cumulative_sum(const Tensor& input, const Accumulation& how, const OutputSpec& output) {
  const int axis = checked_axis(how.axis, input.rank());
  const std::int64_t length = input.shape()[axis];
  const std::int64_t inner = product_of(input.shape(), axis + 1, input.rank());
  Tensor result(output, input.shape());
  const RunningSum start(input, output);
  for (std::int64_t line = 0; line * length < input.size() && length > 0; ++line) {
    RunningSum sum = start;
    for (std::int64_t step = 0; step < length; ++step) {
      const std::int64_t position = how.backwards ? length - 1 - step : step;
      const std::int64_t index = (line / inner * length + position) * inner + line % inner;
      if (how.exclusive) sum.store(result, index);
      sum.add(input, index);
      if (!how.exclusive) sum.store(result, index);
    }
  }
  return result;
}

}  // namespace npusim::reference
