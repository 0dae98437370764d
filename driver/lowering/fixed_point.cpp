#include "driver/lowering/fixed_point.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "driver/codegen/multiplier.h"
#include "driver/shapes/geometry.h"
#include "driver/shapes/refusal.h"
#include "model/base/integers.h"

namespace npusim::driver::lowering {
namespace {

constexpr int kLimbBits = 16;
constexpr std::int64_t kLimbsThatFit = std::int64_t{1} << 15;  // in one int32 sum
constexpr int kSpareAccumulatorBits = 8;
constexpr std::int64_t kProductsAtOnce = std::int64_t{1} << 18;  // bounds a dot's scratch memory

// How many doublings bring a scale to the unit or past it.
int doublings_to(double unit, double scale) {
  int count = 0;
  while (count < 62 && std::ldexp(scale, count) < unit) ++count;
  return count;
}

Shape without_last(const Shape& shape) { return {shape.begin(), shape.end() - 1}; }

// The sums of the rows over 2^shift, which the caller knows to fit.
void reduce_into(const Operand& sums, const Wide& rows, int shift) {
  Task task = plain_task(OpKind::ReduceSum);
  task.operation.ifm.zero_point = rows.zero_point;
  task.operation.ofm_scale = {1, shift};
  task.operation.rounding = Rounding::Natural;
  if (shift > 0) task.operation.accumulator_bits = 32 + kSpareAccumulatorBits;
  sum_rows(rows.space->target, std::move(task), rows.reshape(rows.shape()).operand, sums);
}

Wide reduced(const Wide& rows, int shift = 0) {
  const std::int64_t length = rows.shape().back();
  Wide sums = rows.space->temporary(without_last(rows.shape()), rows.low * length >> shift,
                                    -(-rows.high * length >> shift));
  reduce_into(sums.operand, rows, shift);
  return sums;
}

// The sum of each kLimbsThatFit elements of a row.
Wide reduced_in_pieces(const Wide& rows) {
  const int last = rank_of(rows.shape()) - 1;
  Shape shape = rows.shape();
  const std::int64_t length = std::exchange(shape[last], ceil_div(shape[last], kLimbsThatFit));
  const std::int64_t most = rows.bound() * kLimbsThatFit;
  Wide sums = rows.space->temporary(shape, -most, most);
  for (std::int64_t piece = 0; piece < shape[last]; ++piece) {
    const std::int64_t start = piece * kLimbsThatFit;
    reduce_into(viewed(sums.operand, selected(sums.operand.geometry, last, piece)),
                rows.slice(last, start, std::min(kLimbsThatFit, length - start)), 0);
  }
  return sums;
}

Limbs with_carry_moved(const Wide& high, const Wide& low) {
  const Limbs parts = limbs_of(low);
  return {high + parts.high, parts.low};
}

// The exact sums over 2^shift, rounded and saturated. The terms' halves are summed apart.
Wide sum_by_limbs(const Wide& rows, int shift) {
  Limbs limbs = limbs_of(widened(rows));
  if (rows.shape().back() > kLimbsThatFit) {
    limbs = with_carry_moved(reduced_in_pieces(limbs.high), reduced_in_pieces(limbs.low));
    limbs = with_carry_moved(sum_by_limbs(limbs.high, 0), reduced(limbs.low));
  } else {
    limbs = with_carry_moved(reduced(limbs.high), reduced(limbs.low));
  }
  const Wide low = product(limbs.low, 1, shift);
  if (shift == kLimbBits) return limbs.high + low;
  // Beyond this limit the sum saturates anyway. Within it, half of the high part fits.
  const std::int64_t limit = (std::int64_t{1} << (kLimbBits - 1 + shift)) + 2;
  const Wide half = limited(limbs.high, -limit, limit) * (1 << (kLimbBits - 1 - shift));
  return half + (half + low);
}

Wide half_of(const Wide& side, int dim_from_end, std::int64_t start, std::int64_t count) {
  const int dim = rank_of(side.shape()) - dim_from_end;
  return dim < 0 || side.shape()[dim] == 1 ? side : side.slice(dim, start, count);
}

// Halves the longest dimension of the result until the products take little memory.
Real dot_in_parts(const Real& a, const Real& b, double unit) {
  const Shape whole = broadcast_shapes("dot", a.codes.shape(), b.codes.shape());
  const Shape shape = without_last(whole);
  if (element_count(whole) <= kProductsAtOnce || element_count(shape) == 1) {
    return sum_of_rows(times(a, b, unit), unit);
  }
  const auto dim = static_cast<int>(std::ranges::max_element(shape) - shape.begin());
  const int from_end = rank_of(whole) - dim;
  Real result = {a.codes.space->temporary(shape, 0, 0)};
  const std::int64_t first = shape[dim] / 2;
  for (const std::int64_t start : {std::int64_t{0}, first}) {
    const std::int64_t count = start == 0 ? first : shape[dim] - first;
    const Real part = dot_in_parts({half_of(a.codes, from_end, start, count), a.scale},
                                   {half_of(b.codes, from_end, start, count), b.scale}, unit);
    assign(result.codes.slice(dim, start, count), part.codes);
    result.codes.low = part.codes.low;
    result.codes.high = part.codes.high;
    result.scale = part.scale;
  }
  return result;
}

}  // namespace

bool uses_int32(Inputs inputs, const Operand& output) {
  return output.type == DataType::Int32 ||
         std::ranges::count(inputs, DataType::Int32, &Operand::type) > 0;
}

Real load_input(Workspace& space, const Call& call, Inputs inputs, std::size_t index) {
  const Affine affine = call.inputs.at(index);
  const std::int64_t bound = index < call.bounds.size() ? call.bounds[index] : 0;
  return {space.load(inputs[index], affine.zero_point, bound), affine.scale};
}

double working_unit(const Call& call, const Operand& output) {
  return output.type == DataType::Int32 ? call.output.scale : call.output.scale / 256.0;
}

void store(const Real& value, const Call& call, const Operand& output) {
  store(value.codes, requantization_scale(value.scale / call.output.scale), Rounding::Double, call,
        output);
}

void store(const Wide& codes, Scale scale, Rounding rounding, const Call& call,
           const Operand& output) {
  Workspace& space = *codes.space;
  const std::int64_t multiplier = scale.multiplier;
  if (output.type == DataType::Int32) {
    if (!call.table.empty()) refuse_call("an int32 result cannot go through a table");
    const Wide result = product(codes, multiplier, scale.shift, rounding) + call.output.zero_point;
    Wide view = result;
    view.operand = output;
    return assign(view, limited(result, call.wide_min, call.wide_max));
  }
  // The last multiplication goes through the output stage, whose clamp saturates it.
  Wide value = widened(codes);
  if (!product_fits(value, multiplier, scale.shift)) {
    const std::int64_t limit = (std::int64_t{1} << (scale.shift + 17)) / multiplier + 1;
    value = limited(value, -limit, limit);
  }
  Task task = task_for_call(call, OpKind::Mul, output.type);
  task.operation.ifm.zero_point = task.operation.ifm2.zero_point = 0;
  task.operation.ofm_scale = {1, scale.shift};
  task.operation.rounding = rounding;
  const Wide factor = space.constant(DataType::Int32, {}, std::span(&multiplier, 1));
  pointwise(space.target, std::move(task), output, {value.operand, factor.operand});
}

Limbs limbs_of(const Wide& value) {
  const Wide high = product(value, 1, kLimbBits, Rounding::Truncate).within(-32768, 32767);
  return {high, difference_within(value, high * 65536, -65535, 65535)};
}

int shift_to_fit(std::int64_t largest) {
  int shift = 0;
  while (-(-largest >> shift) > INT32_MAX) ++shift;
  return shift;
}

Wide rescaled(const Wide& value, double factor) {
  const Scale scale = requantization_scale(factor);
  return product(value, scale.multiplier, scale.shift, Rounding::Double);
}

Real times(const Real& a, const Real& b, double unit) {
  const double scale = a.scale * b.scale;
  const int shift =
      std::min(shift_to_fit(a.codes.bound() * b.codes.bound()), doublings_to(unit, scale));
  return {product(a.codes, b.codes, shift), std::ldexp(scale, shift)};
}

Real sum_of_rows(const Real& terms, double unit) {
  const Wide& rows = terms.codes;
  const std::int64_t length = rows.shape().back();
  if (length == 0) return {rows.space->filled(without_last(rows.shape()), 0), terms.scale};
  if (length > kLimbsThatFit * kLimbsThatFit) {
    refuse_call("a sum has {} terms, and the limit is 2^30", length);
  }
  const int needed = shift_to_fit(rows.bound() * length);
  const int shift = std::min(needed, doublings_to(unit, terms.scale));
  const double scale = std::ldexp(terms.scale, shift);
  if (needed == 0 || (shift == needed && shift <= kSpareAccumulatorBits && length <= kMaxExtent)) {
    return {reduced(rows, shift), scale};
  }
  const int of_each_term = std::max(shift - kLimbBits, 0);
  Wide sums = sum_by_limbs(product(rows, 1, of_each_term), shift - of_each_term);
  const std::int64_t most = -(-rows.bound() * length >> shift);
  return {of_each_term == 0 ? sums.within(-most, most) : std::move(sums), scale};
}

Real dot(const Real& a, const Real& b, double unit) {
  const bool one_type = a.codes.operand.type == b.codes.operand.type;
  const auto as_rows = [&](const Real& side) {
    return Real{(one_type ? side.codes : widened(side.codes)).reshape(side.codes.shape()),
                side.scale};
  };
  const Real first = as_rows(a);
  return dot_in_parts(first, as_rows(b), unit);
}

}  // namespace npusim::driver::lowering
