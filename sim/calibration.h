#pragma once

#include <npusim/model/device.h>

#include "sim/timing/constants.h"

namespace npusim::sim {

// Makes a timed device run its next streams with other constants, in order to fit them.
void set_constants(Device& timed_device, const FittedConstants& constants);

}  // namespace npusim::sim
