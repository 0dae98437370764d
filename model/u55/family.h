// The Ethos-U55 and U65, which share one command set.
#pragma once

#include "model/core/family.h"

namespace npusim::u55 {

const Family& family();

}  // namespace npusim::u55
