// Which OFM blocks an operation may use, and which of them look fast.
#pragma once

#include <npusim/driver/program.h>

#include <cstdint>
#include <vector>

#include "driver/codegen/target.h"

namespace npusim::driver::u55 {

// CodegenTarget's functions of the same names.
std::vector<BlockChoice> ranked_blocks(const NpuConfig& config, KernelOperation op,
                                       const Schedule& schedule);
void assign_block(const NpuConfig& config, const Schedule& schedule, KernelOperation& op);

}  // namespace npusim::driver::u55
