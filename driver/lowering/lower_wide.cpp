// The basic calls where an operand or the result is int32, and comparisons.
#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "driver/codegen/multiplier.h"
#include "driver/lowering/fixed_point.h"
#include "driver/shapes/geometry.h"
#include "model/core/family.h"

namespace npusim::driver::lowering {
namespace {

// TFLite and our default quantizers multiply two scales in float. A result at that scale is exact.
Real with_product_scale(Real a, const Call& call) {
  a.scale = call.inputs[0].scale * call.inputs[1].scale;
  return a;
}

// The sign of a - b. The operand with the smaller real range gets as many fraction bits as fit, and
// the other takes its scale. That one may saturate, but then lies beyond the first.
Wide order_of(const Real& a, const Real& b) {
  if (a.scale == b.scale) return limited(a.codes - b.codes, -1, 1);
  const auto reach = [](const Real& side) {
    return side.scale * static_cast<double>(side.codes.bound());
  };
  const Real& fine = reach(a) < reach(b) ? a : b;
  const auto bits = static_cast<int>(std::bit_width<std::uint64_t>(fine.codes.bound()));
  const double unit = std::ldexp(fine.scale, std::min(bits - 29, 0));
  const auto in_unit = [&](const Real& side) {
    return rescaled(side.codes, std::min(side.scale / unit, 0x1.8p29));
  };
  const Wide first = in_unit(a);
  return limited(first - in_unit(b), -1, 1);
}

Wide truth_of(Comparison comparison, const Wide& order) {
  switch (comparison) {
    case Comparison::Equal:
      return 1 - magnitude(order);
    case Comparison::NotEqual:
      return magnitude(order);
    case Comparison::Less:
      return 0 - lesser(order, 0);
    case Comparison::LessEqual:
      return 1 - greater(order, 0);
    case Comparison::Greater:
      return greater(order, 0);
    case Comparison::GreaterEqual:
      break;
  }
  return lesser(order, 0) + 1;
}

}  // namespace

void wide_requantize(const Target& target, const Call& call, Affine from, const Operand& input,
                     const Operand& output) {
  Workspace space(target);
  store(space.load(input, from.zero_point),
        requantization_scale(double{from.scale} / call.output.scale), call.rounding, call, output);
}

void wide_binary(const Target& target, const Call& call, Inputs inputs, const Operand& output) {
  Workspace space(target);
  const Real a = load_input(space, call, inputs, 0);
  const Real b = load_input(space, call, inputs, 1);
  const double unit = working_unit(call, output);
  if (call.kind == CallKind::Mul) {
    return store(times(with_product_scale(a, call), {b.codes}, unit), call, output);
  }
  const double common = a.scale == b.scale && output.type != DataType::Int32 ? a.scale : unit;
  const Wide x = in_units(a, common);
  const Wide y = in_units(b, common);
  const Wide result = call.kind == CallKind::Add   ? x + y
                      : call.kind == CallKind::Sub ? x - y
                      : call.kind == CallKind::Min ? lesser(x, y)
                                                   : greater(x, y);
  store({result, common}, call, output);
}

void wide_reduction(const Target& target, const Call& call, Inputs inputs, const Operand& output) {
  Workspace space(target);
  const Real x = load_input(space, call, inputs, 0);
  const std::int64_t results = element_count(output.shape());
  const std::int64_t length = element_count(inputs[0].shape()) / results;
  const Wide rows = x.codes.permute(with_axes_last(rank_of(inputs[0].shape()), call.axes))
                        .reshape({results, length});
  const double scale =
      call.kind == CallKind::Mean ? x.scale / static_cast<double>(length) : x.scale;
  const Real sums = sum_of_rows({rows, scale}, working_unit(call, output));
  store({sums.codes.reshape(output.shape()), sums.scale}, call, output);
}

void wide_matmul(const Target& target, const Call& call, Inputs inputs, const Operand& output) {
  Workspace space(target);
  const Real a = with_product_scale(load_input(space, call, inputs, 0), call);
  const Wide b = load_input(space, call, inputs, 1).codes;
  const std::int64_t length = a.codes.shape().back();
  const DataType type = b.operand.type;
  if (facts_of(target.sink.config()).multiplies_matrices && a.codes.operand.type == type &&
      type != DataType::Int32 && length > 0 && length <= kMaxExtent &&
      a.codes.bound() * b.bound() * length <= INT32_MAX) {
    const std::int64_t most = a.codes.bound() * b.bound() * length;
    const Wide sums = space.temporary(output.shape(), -most, most);
    Task task = plain_task(OpKind::MatMul);
    task.operation.ifm.zero_point = a.codes.zero_point;
    task.operation.ifm2.zero_point = b.zero_point;
    matrix_product(target, std::move(task), a.codes.operand, b.operand, sums.operand);
    return store({sums, a.scale}, call, output);
  }
  const int rank = rank_of(b.shape());
  const Wide columns = b.permute(with_axes_last(rank, {rank - 2})).unsqueeze(-3);
  store(dot({a.codes.unsqueeze(-2), a.scale}, {columns}, working_unit(call, output)), call, output);
}

void lower_compare(const Target& target, const Call& call, Inputs inputs, const Operand& output) {
  Workspace space(target);
  const Real a = load_input(space, call, inputs, 0);
  const Wide order = order_of(a, load_input(space, call, inputs, 1));
  store(truth_of(call.comparison, order), {}, Rounding::Natural, {.inputs = {{}}}, output);
}

}  // namespace npusim::driver::lowering
