// Views that the NPU can address as one feature map.
#pragma once

#include "driver/lowering/lower.h"

namespace npusim::driver::lowering {

// Adds or drops leading sizes of 1, to make it [height, width, depth] if it can be.
Geometry as_map(Geometry geometry);
// Whether the last two dimensions are the width and depth of NHCWB16.
bool has_bricks(const Operand& operand);
// Sets all of the map but its zero point. The operand is [height, width, depth], and has bricks or
// adjacent channels.
void place_map(FeatureMap& map, const Operand& operand);

}  // namespace npusim::driver::lowering
