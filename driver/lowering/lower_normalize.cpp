// Softmax, and the layer and RMS norms.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>
#include <optional>

#include "driver/lowering/fixed_point.h"
#include "driver/lowering/functions.h"
#include "driver/shapes/geometry.h"
#include "driver/shapes/refusal.h"

namespace npusim::driver::lowering {
namespace {

constexpr std::int64_t kCertainty = std::int64_t{1} << 30;

// 2^30 * exp(-distance * scale), for distances of 0 or more. As a power of two, the nearest whole
// exponent is a shift, and the rest is Taylor's polynomial, which is good to 2e-7 within 1/2.
Wide falling_exponential(const Wide& distance, double scale) {
  constexpr int kBits = 24;
  constexpr std::int64_t kOne = std::int64_t{1} << kBits;
  constexpr std::int64_t kLargest = 31 * kOne;
  const double factor = std::min(scale * std::numbers::log2e * kOne, 0x1p29);
  const auto far = static_cast<std::int64_t>(std::min(kLargest / factor + 2, double{INT32_MAX}));
  const Wide exponent = lesser(rescaled(lesser(distance, far), factor), kLargest);
  const Wide whole = product(exponent, 1, kBits);
  const Wide rest = difference_within(exponent, whole * kOne, -kOne / 2, kOne / 2);

  std::array<double, 7> terms = {kCertainty};
  for (int i = 1; i < std::ssize(terms); ++i) terms[i] = terms[i - 1] * -std::numbers::ln2 / i;
  Wide power = std::llround(terms.back());
  for (auto term = terms.rbegin() + 1; term != terms.rend(); ++term) {
    power = product(rest, power, kBits) + std::llround(*term);
  }
  return shifted_right(power, whole).within(0, kCertainty);
}

// The rows of a norm with as many fraction bits as leave room for the root of epsilon.
struct CentredRows {
  Wide codes;
  std::int64_t root_of_epsilon;
};

CentredRows centred_rows(const Real& rows, double epsilon, bool subtracts_mean) {
  const double root = std::sqrt(epsilon) / rows.scale;
  int bits = std::max(29 - static_cast<int>(std::bit_width<std::uint64_t>(rows.codes.bound())), 0);
  while (std::ldexp(root, bits) > kCertainty) --bits;
  Wide codes = rescaled(rows.codes, std::ldexp(1.0, bits));
  if (subtracts_mean) {
    const Real sum = sum_of_rows({rows.codes}, HUGE_VAL);
    const double factor = std::ldexp(sum.scale, bits) / static_cast<double>(codes.shape().back());
    codes = codes - rescaled(sum.codes, factor).unsqueeze(-1);
  }
  return {codes, std::llround(std::ldexp(root, bits))};
}

}  // namespace

void lower_softmax(const Target& target, const Call& call, Inputs inputs, const Operand& output) {
  if (!(call.alpha > 0 && std::isfinite(call.alpha))) {
    refuse_call("the factor on the input is {}, but must be positive and finite", call.alpha);
  }
  Workspace space(target);
  const std::vector<int> order = with_axes_last(rank_of(output.shape()), call.axes);
  const Real input = load_input(space, call, inputs, 0);
  const Wide x = widened(input.codes.permute(order));
  std::optional<Wide> present;
  Wide candidates = x;
  if (inputs.size() == 2) {
    const Wide flags = lesser(magnitude(load_input(space, call, inputs, 1).codes), 1);
    present = flags.viewed(broadcast_to(flags.operand.geometry, output.shape())).permute(order);
    candidates = x * *present;
    candidates = candidates + (1 - *present) * x.low;
  }
  Wide terms =
      falling_exponential(greater(row_maxima(candidates) - x, 0), input.scale * call.alpha);
  if (present) terms = terms * *present;

  const Real sum = sum_of_rows({terms}, HUGE_VAL);
  const Reciprocal inverse = reciprocal(greater(sum.codes.unsqueeze(-1), 1));
  const Wide shares = product(terms, inverse.mantissa, 30);
  store({shifted_right(shares, greater(std::ilogb(sum.scale) - inverse.shift, 0)), 0x1p-30}, call,
        viewed(output, permuted(output.geometry, order)));
}

void lower_norm(const Target& target, const Call& call, Inputs inputs, const Operand& output) {
  if (call.parameters.size() != 1 || !(call.parameters[0] >= 0 && call.parameters[0] < HUGE_VAL)) {
    refuse_call("eps must be finite, and 0 or more");
  }
  Workspace space(target);
  const Shape& shape = output.shape();
  const std::int64_t length = element_count(std::span(shape).last(call.axes.size()));
  const Real x = load_input(space, call, inputs, 0);
  const CentredRows rows =
      centred_rows({x.codes.reshape({element_count(shape) / length, length}), x.scale},
                   call.parameters[0], call.kind == CallKind::LayerNorm);
  const NormalizedRows normalized = normalized_rows(rows.codes, rows.root_of_epsilon);
  Real result = {normalized.codes.reshape(shape), std::ldexp(1.0, -normalized.fraction_bits)};
  const double unit = working_unit(call, output);
  if (inputs.size() > 1) result = times(result, load_input(space, call, inputs, 1), unit);
  if (inputs.size() > 2) {
    const Wide scaled = in_units(result, unit);
    result = {scaled + in_units(load_input(space, call, inputs, 2), unit), unit};
  }
  store(result, call, output);
}

}  // namespace npusim::driver::lowering
