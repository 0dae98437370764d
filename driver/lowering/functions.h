// Quotients, roots and norms in fixed point. The NPU has no divider that every family shares, so
// each moves its argument to the top of the word, and refines a straight-line guess with Newton's
// method.
#pragma once

#include <cstdint>

#include "driver/lowering/wide.h"

namespace npusim::driver::lowering {

// 1 / x = mantissa * 2^(shift - 60), for x above 0.
struct Reciprocal {
  Wide mantissa;
  Wide shift;
};
Reciprocal reciprocal(const Wide& x);

// For x above 0, sqrt(x) = root * 2^(-13.5 - shift) and 1 / sqrt(x) = inverse * 2^(shift - 44.5).
struct SquareRoot {
  Wide root;
  Wide inverse;
  Wide shift;
};
SquareRoot square_root(const Wide& x);

// value * 2^exponent, rounded. Its magnitude stops at 2^30.
Wide times_power_of_two(const Wide& value, const Wide& exponent);

// The largest element of each row. The last dimension stays, with size 1.
Wide row_maxima(Wide rows);

// Rows over their root mean square.
struct NormalizedRows {
  Wide codes;
  int fraction_bits;
  // For each row: the root mean square is root * 2^exponent, unless the peak magnitude is 0.
  Wide root;
  Wide exponent;
  Wide peak;
};
// The square of `floor`, which is 0 to 2^30, is added to each mean square. Rows are not empty.
NormalizedRows normalized_rows(const Wide& rows, std::int64_t floor);

}  // namespace npusim::driver::lowering
