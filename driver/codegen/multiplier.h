// Real factors as the NPU's multipliers and shifts, derived as TFLite derives its own.
#pragma once

#include <npusim/model/operation.h>

#include <cstdint>

namespace npusim::driver {

// A 31-bit multiplier for Rounding::Double. A factor below 2^-32 turns every 32-bit value into 0,
// and so becomes 0 itself. Throws Error for one that is too large.
Scale requantization_scale(double factor);
// The 15-bit multiplier of 16-bit convolutions, for Rounding::Natural.
Scale narrow_scale(double factor);
// The factor divided by a count, cut rather than rounded, as in MEAN.
Scale mean_scale(double factor, std::int64_t count);
// With Rounding::Natural, divides by the count and sends ties away from zero, for sums of a
// magnitude below 2^30.
Scale reciprocal_scale(std::int64_t count);

// What the output stage makes of a value with Rounding::Double.
std::int64_t apply_scale(std::int32_t value, Scale scale);

}  // namespace npusim::driver
