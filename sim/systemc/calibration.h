#pragma once

#include <npusim/model/device.h>

#include "sim/units/parameters.h"

namespace npusim::sim {

// Makes a timed device run its next streams with other parameters, in order to fit constants.
void set_parameters(Device& timed_device, const UnitParameters& parameters);

}  // namespace npusim::sim
