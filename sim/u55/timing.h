#pragma once

#include "sim/u55/constants.h"
#include "sim/units/family_timing.h"

namespace npusim::sim::u55 {

const FamilyTiming& timing();
// With other constants than the fitted ones, in order to fit them.
UnitParameters unit_parameters(const NpuConfig& config, const FittedConstants& constants);

}  // namespace npusim::sim::u55
