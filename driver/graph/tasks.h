#pragma once

#include "driver/graph/plan.h"

namespace npusim::driver::graph {

// Fills in the constants, buffers, steps, sites and tensors of plan.graph. Throws Error.
void lower_graph(Plan& plan);

}  // namespace npusim::driver::graph
