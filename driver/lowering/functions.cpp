#include "driver/lowering/functions.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "driver/lowering/fixed_point.h"
#include "driver/shapes/geometry.h"

namespace npusim::driver::lowering {
namespace {

// Estimates have 29 fraction bits, and the arguments 31.
constexpr std::int64_t kEstimateOne = std::int64_t{1} << 29;
// An estimate approaches at most 2 from below, give or take its rounding.
constexpr std::int64_t kLargestEstimate = 2 * kEstimateOne + 16;
// Each step squares the error, which starts below 0.09.
constexpr int kNewtonSteps = 3;

Wide line_at(const Wide& x, double intercept, double descent) {
  return std::llround(intercept * kEstimateOne) -
         product(x, std::llround(descent * kEstimateOne), 31);
}

}  // namespace

Reciprocal reciprocal(const Wide& x) {
  const Wide shift = spare_bits(x);
  const Wide fraction = shifted_left(x, shift).within(2 * kEstimateOne, INT32_MAX);  // 1/2 to 1
  Wide y = line_at(fraction, 48.0 / 17, 32.0 / 17);
  for (int step = 0; step < kNewtonSteps; ++step) {
    const Wide correction = 2 * kEstimateOne - product(fraction, y, 31);
    y = product(y, correction.within(0, kEstimateOne * 3 / 2), 29).within(0, kLargestEstimate);
  }
  return {y, shift};
}

SquareRoot square_root(const Wide& x) {
  const Wide shift = product(spare_bits(x), 1, 1, Rounding::Truncate);
  const Wide fraction = shifted_left(x, shift + shift).within(kEstimateOne, INT32_MAX);  // 1/4 to 1
  Wide y = line_at(fraction, 2.13, 1.215);
  const auto root = [&] { return product(fraction, y, 31).within(0, kEstimateOne * 5 / 4); };
  for (int step = 0; step < kNewtonSteps; ++step) {
    y = product(y, 3 * kEstimateOne - product(root(), y, 29), 30).within(0, kLargestEstimate);
  }
  return {root(), y, shift};
}

Wide times_power_of_two(const Wide& value, const Wide& exponent) {
  constexpr std::int64_t kLimit = std::int64_t{1} << 30;
  const Wide left = limited(exponent, 0, 30);
  const Wide room = shifted_right(kLimit, left);
  const Wide kept = lesser(shifted_right(value, limited(0 - exponent, 0, 31)), room);
  return shifted_left(greater(kept, 0 - room), left).within(-kLimit, kLimit);
}

// Pools take at most 16 bits, so this folds each row in half until one element is left.
Wide row_maxima(Wide rows) {
  const int last = rank_of(rows.shape()) - 1;
  rows = widened(rows);
  for (std::int64_t length = rows.shape()[last]; length > 1; length = rows.shape()[last]) {
    const std::int64_t half = (length + 1) / 2;
    rows = greater(rows.slice(last, 0, half), rows.slice(last, length - half, half));
  }
  return rows;
}

// Each row first moves left until its peak fills the word, so small rows lose no precision.
NormalizedRows normalized_rows(const Wide& rows, std::int64_t floor) {
  constexpr int kSquareShift = 33;
  const std::int64_t length = rows.shape().back();
  const Wide values = widened(greater(rows, -INT32_MAX));
  const Wide peak = row_maxima(magnitude(values));
  const Wide shift = spare_bits(greater(peak, std::max<std::int64_t>(floor, 1)));
  const Wide scaled = shifted_left(values, shift);
  const Real sum = sum_of_rows({product(scaled, scaled, kSquareShift)}, HUGE_VAL);
  Wide mean = rescaled(sum.codes, sum.scale / static_cast<double>(length)).unsqueeze(-1);
  if (floor > 0) {
    const Wide scaled_floor = shifted_left(floor, shift);
    mean = mean + product(scaled_floor, scaled_floor, kSquareShift);
  }
  const SquareRoot root = square_root(greater(mean, 1));
  // No result exceeds the root of the length.
  const int whole_bits = (static_cast<int>(std::bit_width<std::uint64_t>(length)) + 4) / 2;
  const Wide quotients = product(scaled, root.inverse, 31);
  return {shifted_right(quotients, greater(whole_bits - root.shift, 0)), 30 - whole_bits, root.root,
          3 - (root.shift + shift), peak};
}

}  // namespace npusim::driver::lowering
