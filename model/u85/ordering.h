#pragma once

#include "model/core/hazards.h"

namespace npusim::u85 {

const OrderingRules& ordering();

}  // namespace npusim::u85
