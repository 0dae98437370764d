// The Ethos-U85.
#pragma once

#include "model/core/family.h"

namespace npusim::u85 {

const Family& family();

}  // namespace npusim::u85
