#pragma once

#include <npusim/model/operation.h>

#include <vector>

#include "model/core/command_set.h"

namespace npusim::u85 {

// Family::encode().
std::vector<isa::CodedValue> encode(const NpuConfig& config, const Command& command);

}  // namespace npusim::u85
