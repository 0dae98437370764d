#include "driver/lowering/wide.h"

#include <algorithm>
#include <utility>

#include "driver/shapes/geometry.h"

namespace npusim::driver::lowering {
namespace {

struct Interval {
  std::int64_t low = INT32_MIN;
  std::int64_t high = INT32_MAX;

  bool fits() const { return low >= INT32_MIN && high <= INT32_MAX; }
  Interval saturated() const {
    return {std::clamp<std::int64_t>(low, INT32_MIN, INT32_MAX),
            std::clamp<std::int64_t>(high, INT32_MIN, INT32_MAX)};
  }
};

Interval product_range(const Wide& a, const Wide& b, int shift) {
  const auto [least, most] =
      std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  return {least >> shift, -(-most >> shift)};
}

struct Arithmetic {
  OpKind kind;
  int shift = 0;
  Rounding rounding = Rounding::Natural;
};

// One elementwise operation. At least one operand is a tensor.
void run_into(const Wide& result, const Arithmetic& arithmetic, Wide a, Wide b) {
  Task task = plain_task(arithmetic.kind);
  KernelOperation& op = task.operation;
  op.ofm_scale = {1, arithmetic.shift};
  op.rounding = arithmetic.rounding;
  const bool multiplies_codes = op.kind == OpKind::Mul && !a.is_number() && !b.is_number() &&
                                a.operand.type == b.operand.type;
  for (Wide* value : {&a, &b}) {
    if (!multiplies_codes) *value = widened(*value);
    if (value->is_number() && (value->low < INT16_MIN || value->low > INT16_MAX)) {
      *value = result.space->constant(DataType::Int32, {}, std::span(&value->low, 1));
    }
  }
  op.swap_operands = a.is_number();
  if (op.swap_operands) std::swap(a, b);
  std::vector<Operand> inputs = {a.operand};
  op.ifm.zero_point = a.zero_point;
  if (!b.is_number()) {
    inputs.push_back(b.operand);
    op.ifm2.zero_point = b.zero_point;
  } else if (is_binary(op.kind)) {
    op.ifm2_scalar = static_cast<int>(b.low);
  }
  pointwise(result.space->target, std::move(task), result.operand, std::move(inputs));
}

// The caller vouches for the range. Between two numbers it is the result.
Wide run(const Arithmetic& arithmetic, const Wide& a, const Wide& b, Interval range) {
  if (a.is_number() && b.is_number()) return range.low;
  Workspace& space = a.is_number() ? *b.space : *a.space;
  Wide result =
      space.temporary(broadcast_shapes("a step", a.shape(), b.shape()), range.low, range.high);
  run_into(result, arithmetic, a, b);
  return result;
}

// The bits of the product above the result's say where it overflows. There one factor becomes 0,
// and the limit is added.
Wide saturating_product(const Wide& a, const Wide& b, int shift, Rounding rounding) {
  Wide probe = b;
  if (shift == 0 && a.low == INT32_MIN && b.low == INT32_MIN) {
    // Even those bits of -2^31 * -2^31 do not fit. One less overflows with every a below -1 too.
    probe = greater(b, INT32_MIN - (limited(a, -2, -1) + 1));
  }
  const Wide over =
      limited(run({OpKind::Mul, shift + 31, Rounding::Truncate}, a, probe, {}), -1, 1);
  const Wide kept = a * (1 - over * over).within(0, 1);
  Wide result = run({OpKind::Mul, shift, rounding}, kept, b, {});
  if (shift > 0 && rounding != Rounding::Truncate) {
    // Rounding alone may still reach 2^31. A positive result is never below the truncated one.
    const Wide cut =
        run({OpKind::Mul, shift, Rounding::Truncate}, kept, b, {-INT32_MAX, INT32_MAX});
    result = greater(result, cut + (limited(cut, 0, 1) - 1));
  }
  return run({OpKind::Add}, result, over * INT32_MAX + lesser(over, 0),
             product_range(a, b, shift).saturated());
}

}  // namespace

std::int64_t Wide::bound() const { return std::max(-low, high); }

Wide Wide::within(std::int64_t least, std::int64_t most) const {
  Wide result = *this;
  result.low = std::clamp(low, least, most);
  result.high = std::clamp(high, least, most);
  return result;
}

Wide Wide::viewed(Geometry geometry) const {
  Wide result = *this;
  result.operand.geometry = std::move(geometry);
  return result;
}

Wide Wide::slice(int dim, std::int64_t start, std::int64_t count, std::int64_t step) const {
  return viewed(sliced(operand.geometry, dim, start, count, step));
}

Wide Wide::unsqueeze(int dim) const {
  return viewed(unsqueezed(operand.geometry, dim < 0 ? dim + rank_of(shape()) + 1 : dim));
}

Wide Wide::permute(const std::vector<int>& dims) const {
  return viewed(permuted(operand.geometry, dims));
}

Wide Wide::reshape(const Shape& sizes) const {
  if (std::optional<Shape> strides = strides_for_view(operand.geometry, sizes)) {
    Wide view = viewed({sizes, std::move(*strides), operand.geometry.offset});
    if (sizes.empty() || has_adjacent_channels(view.operand)) return view;
  }
  return packed(*this).viewed(row_major(sizes));
}

Wide Workspace::load(const Operand& operand, int zero_point, std::int64_t bound) {
  // The hardware takes a zero point off narrow codes only.
  const int taken_off = operand.type == DataType::Int32 ? 0 : zero_point;
  Wide value = 0;
  value.space = this;
  value.operand = operand;
  value.zero_point = taken_off;
  value.low = min_value(operand.type) - taken_off;
  value.high = max_value(operand.type) - taken_off;
  if (operand.geometry.blocking) value = packed(value);
  value = value - (zero_point - taken_off);
  return bound > 0 ? value.within(-bound, bound) : value;
}

Wide Workspace::constant(DataType type, const Shape& shape, std::span<const std::int64_t> values) {
  if (values.empty()) return temporary(shape, 0, 0, type);
  const RegionSpan place =
      target.sink.add_constant(Array::from_integers(type, shape, values).bytes);
  const auto [least, most] = std::ranges::minmax(values);
  return load(Operand::dense({place.region.index, place.offset}, type, shape)).within(least, most);
}

Wide Workspace::temporary(const Shape& shape, std::int64_t low, std::int64_t high, DataType type) {
  const std::uint64_t bytes = element_count(shape) * element_bytes(type);
  const Buffer* best = nullptr;
  for (const Buffer& buffer : buffers_) {
    const bool usable = buffer.start.use_count() == 1 && buffer.bytes >= bytes;
    if (usable && (best == nullptr || buffer.bytes < best->bytes)) best = &buffer;
  }
  if (best == nullptr) {
    buffers_.push_back(
        {std::make_shared<const BufferStart>(target.scratch.allocate(bytes)), bytes});
    best = &buffers_.back();
  }
  Wide value = low;
  value.high = high;
  value.space = this;
  value.operand = Operand::dense(*best->start, type, shape);
  value.lease = best->start;
  return value;
}

Wide Workspace::filled(const Shape& shape, std::int64_t value) {
  Wide result = temporary(shape, value, value);
  fill(target, result.operand, value);
  return result;
}

Wide widened(const Wide& value) {
  if (value.is_number() || value.operand.type == DataType::Int32) return value;
  Wide result = value.space->temporary(value.shape(), value.low, value.high);
  assign(result, value);
  return result;
}

Wide packed(const Wide& value) {
  Wide result = value.space->temporary(value.shape(), value.low, value.high, value.operand.type);
  result.zero_point = value.zero_point;
  copy(value.space->target, result.operand, value.operand);
  return result;
}

Wide operator+(const Wide& a, const Wide& b) {
  if (b.is_number() && b.low == 0) return a;
  const Interval range = {a.low + b.low, a.high + b.high};
  if (range.fits()) return run({OpKind::Add}, a, b, range);
  // Limiting the second term to the room that the first leaves is cheapest with a number first.
  const Wide first = widened(b.is_number() ? b : a);
  Wide second = b.is_number() ? a : b;
  if (range.high > INT32_MAX) second = lesser(second, INT32_MAX - greater(first, 0));
  if (range.low < INT32_MIN) second = greater(second, INT32_MIN - lesser(first, 0));
  return run({OpKind::Add}, first, second, range.saturated());
}

Wide operator-(const Wide& a, const Wide& b) {
  if (b.is_number() && b.low != INT32_MIN) return a + -b.low;
  const Interval range = {a.low - b.high, a.high - b.low};
  if (range.fits()) return run({OpKind::Sub}, a, b, range);
  const Wide first = widened(a);
  Wide second = b;
  if (range.high > INT32_MAX) second = greater(second, greater(first, -1) - INT32_MAX);
  if (range.low < INT32_MIN) second = lesser(second, lesser(first, -1) - INT32_MIN);
  return run({OpKind::Sub}, first, second, range.saturated());
}

Wide difference_within(const Wide& a, const Wide& b, std::int64_t least, std::int64_t most) {
  return run({OpKind::Sub}, a, b, {least, most});
}

Wide operator*(const Wide& a, const Wide& b) { return product(a, b, 0); }

bool product_fits(const Wide& a, const Wide& b, int shift) {
  return product_range(a, b, shift).fits();
}

Wide product(const Wide& a, const Wide& b, int shift, Rounding rounding) {
  if (b.is_number() && b.low == std::int64_t{1} << shift) return a;
  const Interval range = product_range(a, b, shift);
  if (range.fits()) return run({OpKind::Mul, shift, rounding}, a, b, range);
  return saturating_product(widened(a), widened(b), shift, rounding);
}

Wide lesser(const Wide& a, const Wide& b) {
  if (b.is_number() && a.high <= b.low) return a;
  return run({OpKind::Min}, a, b, {std::min(a.low, b.low), std::min(a.high, b.high)});
}

Wide greater(const Wide& a, const Wide& b) {
  if (b.is_number() && a.low >= b.high) return a;
  return run({OpKind::Max}, a, b, {std::max(a.low, b.low), std::max(a.high, b.high)});
}

Wide limited(const Wide& value, std::int64_t least, std::int64_t most) {
  return lesser(greater(value, least), most);
}

Wide magnitude(const Wide& value) {
  const Wide safe = greater(value, -INT32_MAX);
  return run({OpKind::Abs}, safe, 0, {0, safe.bound()});
}

Wide spare_bits(const Wide& value) { return run({OpKind::Clz}, value, 0, {1, 31}) - 1; }

Wide shifted_left(const Wide& value, const Wide& count) {
  return run({OpKind::Shl}, value, count, {value.low < 0 ? -INT32_MAX : 0, INT32_MAX});
}

Wide shifted_right(const Wide& value, const Wide& count, Rounding rounding) {
  return run({OpKind::Shr, 0, rounding}, value, count,
             {std::min<std::int64_t>(value.low, 0), std::max<std::int64_t>(value.high, 0)});
}

void assign(const Wide& view, const Wide& value) {
  if (value.is_number()) return fill(view.space->target, view.operand, value.low);
  Task task = plain_task(OpKind::Add);
  task.operation.ifm.zero_point = value.zero_point;
  task.operation.ifm2_scalar = 0;
  pointwise(view.space->target, std::move(task), view.operand, {value.operand});
}

void add_into(const Wide& view, const Wide& term) {
  if (Interval{view.low + term.low, view.high + term.high}.fits()) {
    run_into(view, {OpKind::Add}, view, term);
  } else {
    assign(view, view + term);
  }
}

void max_into(const Wide& view, const Wide& value) { run_into(view, {OpKind::Max}, view, value); }

}  // namespace npusim::driver::lowering
