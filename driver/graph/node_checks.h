#pragma once

#include <npusim/driver/graph.h>

namespace npusim::driver::graph {

bool takes_operand_count(const Op& op, std::size_t count);
// Whether the call only moves integers, so that it has no clamp and no table.
constexpr bool only_moves(CallKind kind) {
  return kind == CallKind::Copy || kind == CallKind::Fill || kind == CallKind::Pad ||
         kind == CallKind::Concat;
}

// Throws Error unless the node's operands, types and shapes fit what it does.
void check_node(const Graph& graph, const Node& node);

}  // namespace npusim::driver::graph
