#pragma once

#include "driver/codegen/target.h"

namespace npusim::driver::u85 {

const CodegenTarget& target();

}  // namespace npusim::driver::u85
