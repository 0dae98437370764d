// View cases: chains of view and copy calls with PyTorch's results, one JSON object per line of a
// .jsonl file. docs/tensors.md gives the format.
#pragma once

#include <npusim/driver/context.h>

#include <string>
#include <string_view>

namespace npusim::conformance {

// A case names no NPU, so its text picks one, and a file covers all six.
const NpuConfig& view_case_config(std::string_view line);

// Runs the case through the driver. Returns how it failed, or nothing if it passed. Throws Error
// for a malformed case, and DeviceFault.
std::string view_case_failure(std::string_view line, const driver::Context& context);

}  // namespace npusim::conformance
