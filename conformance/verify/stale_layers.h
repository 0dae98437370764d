#pragma once

#include <npusim/conformance/verify.h>

#include <string>

namespace npusim::conformance {

// Removes the layers that an earlier dump left in the folder, which would pass for this one's.
// Files with other names, and this run's inputs, stay.
void remove_stale_layers(const std::string& dump_folder, const Verification& result);

}  // namespace npusim::conformance
