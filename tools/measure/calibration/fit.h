#pragma once

#include <span>

#include "tools/measure/calibration/measurements.h"

namespace npusim::timing {

// The constants with the least squared relative error in cycles. The search starts in the middle
// of each range, so that it knows nothing but these experiments.
sim::Constants fit(std::span<Experiment* const> experiments);

}  // namespace npusim::timing
