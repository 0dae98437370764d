// Which OFM blocks an operation may use, and which of them look fast.
#pragma once

#include <npusim/driver/program.h>

#include <cstdint>
#include <vector>

namespace npusim::driver {

struct BlockChoice {
  Shape3 block;
  WeightOrder order = WeightOrder::DepthFirst;
  double estimated_cycles = 0;
};

// A rough count that only ranks schedules; a timed device gives the real one. Weights that are
// not prefetched are taken to come from slow memory.
double estimate_cycles(const NpuConfig& config, const KernelOperation& op, bool prefetched);

// The legal blocks and weight orders that agree with the schedule, the most promising first. Of
// blocks that cut the OFM into equally many parts it lists the smallest.
std::vector<BlockChoice> ranked_blocks(const NpuConfig& config, KernelOperation op,
                                       const Schedule& schedule);

// Sets block, weight_order and shram. Throws Error if the schedule's block is illegal or none fits.
void assign_block(const NpuConfig& config, const Schedule& schedule, KernelOperation& op);

}  // namespace npusim::driver
