#pragma once

#include <set>
#include <string>
#include <vector>

#include "conformance/fuzz/commands/u85/scalar_u85.h"

namespace npusim::conformance::u85 {

// Their groups start with "u85-", since the U55's have the same kind of program.
std::vector<std::string> all_bins();
void cover_steps(const NpuConfig& config, const std::vector<Step>& steps, const ScalarU85& after,
                 std::set<std::string>& bins);
// One line with the fields that bear on the result.
std::string describe(const Step& step);

}  // namespace npusim::conformance::u85
