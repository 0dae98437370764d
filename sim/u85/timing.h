#pragma once

#include "sim/units/family_timing.h"

namespace npusim::sim::u85 {

const FamilyTiming& timing();

}  // namespace npusim::sim::u85
