#pragma once

#include "model/core/register_map.h"

namespace npusim::u85 {

const RegisterMap& register_map();

}  // namespace npusim::u85
