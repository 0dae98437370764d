#pragma once

#include "driver/codegen/target.h"

namespace npusim::driver::u55 {

const CodegenTarget& target();

}  // namespace npusim::driver::u55
