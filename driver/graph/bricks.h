// NHCWB16 for the buffers between operations. It stores 16 channels of a row's pixels together, so
// a block's rows become long bursts.
#pragma once

#include <optional>

#include "driver/graph/plan.h"

namespace npusim::driver::graph {

// The same elements of the buffer once it is NHCWB16, if a map can address them then.
std::optional<FeatureMap> in_bricks(const FeatureMap& map, const PlanBuffer& buffer);
std::uint64_t bytes_in_bricks(const PlanBuffer& buffer);

// Sets PlanBuffer::brick_site.
void find_brick_sites(Plan& plan);

}  // namespace npusim::driver::graph
