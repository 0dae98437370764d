#pragma once

#include <set>
#include <string>
#include <vector>

#include "conformance/fuzz/commands/program.h"

namespace npusim::conformance {

std::vector<std::string> command_bins();
void cover_step(const NpuConfig& config, const CommandStep& step, std::set<std::string>& bins);
// One line with every field that bears on the result.
std::string describe_step(const CommandStep& step);

}  // namespace npusim::conformance
