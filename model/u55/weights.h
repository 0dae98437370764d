#pragma once

#include "model/core/weight_source.h"

namespace npusim::u55 {

const WeightSource& weight_source();

}  // namespace npusim::u55
