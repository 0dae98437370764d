#pragma once

#include "model/core/register_map.h"

namespace npusim::u55 {

const RegisterMap& register_map(const NpuConfig& config);

}  // namespace npusim::u55
