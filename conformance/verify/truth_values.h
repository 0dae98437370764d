#pragma once

#include <span>

#include "conformance/verify/capture.h"

namespace npusim::conformance {

// A U85 holds true as -1 until it hands it to the host, and source models as 1. This gives the
// results of comparisons, and whatever bit operations and pools make of those alone, the 1.
void restate_truth_values(std::span<Piece> pieces);

}  // namespace npusim::conformance
