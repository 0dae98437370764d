#pragma once

#include "model/core/hazards.h"

namespace npusim::u55 {

const OrderingRules& ordering();

}  // namespace npusim::u55
