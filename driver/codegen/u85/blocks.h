// Which OFM blocks and micro-blocks an operation may use, and which of them look fast.
#pragma once

#include <vector>

#include "driver/codegen/target.h"

namespace npusim::driver::u85 {

// CodegenTarget's functions of the same names.
std::vector<BlockChoice> ranked_blocks(const NpuConfig& config, const KernelOperation& op,
                                       const Schedule& schedule);
void assign_block(const NpuConfig& config, const Schedule& schedule, KernelOperation& op);

}  // namespace npusim::driver::u85
