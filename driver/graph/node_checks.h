#pragma once

#include <npusim/driver/graph.h>

namespace npusim::driver::graph {

bool takes_operand_count(const Op& op, std::size_t count);

// Throws Error unless the node's operands, types and shapes fit what it does.
void check_node(const Graph& graph, const Node& node);

}  // namespace npusim::driver::graph
