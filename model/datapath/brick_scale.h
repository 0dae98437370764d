#pragma once

#include <cstdint>

#include "model/datapath/arithmetic.h"
#include "model/datapath/simd/simd_target.h"

namespace npusim {

struct ValueRange {
  std::int64_t low = 0;
  std::int64_t high = 0;

  bool fits_int32() const { return low > INT32_MIN && high < INT32_MAX; }
};

// rescale(value + bias, ...), followed by a clamp.
struct LaneScaling {
  std::int64_t bias = 0;
  Scale scale;
  Rounding rounding = Rounding::Double;
  int first_rounding_bit = kDoubleRoundingBit;
  OutputClamp clamp;
};

// Sets one lane so that the vector rescale is exact for every value in the range. Returns false if
// no setting is.
bool fold_scale(const LaneScaling& scaling, ValueRange values, BrickScale& brick, int lane);
// The same for all lanes.
bool fold_scale(const LaneScaling& scaling, ValueRange values, BrickScale& brick);

}  // namespace npusim
