#pragma once

#include "sim/units/family_timing.h"

namespace npusim::sim::u55 {

const FamilyTiming& timing();

}  // namespace npusim::sim::u55
