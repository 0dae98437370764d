#pragma once

#include <npusim/driver/model.h>

#include <string>
#include <vector>

namespace npusim::driver {

// Vela's default core plans each subgraph as if it had the arena to itself. Gives a note about the
// first tensor that another subgraph may overwrite before it is read, or else nothing.
// `numbers_in_file` is as in FlatGraph.
std::string subgraph_overlap_note(const Model& model, const std::vector<int>& numbers_in_file);

}  // namespace npusim::driver
