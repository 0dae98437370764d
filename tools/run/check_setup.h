#pragma once

#include <string>

#include "conformance/check/check.h"
#include "tools/run/device_choice.h"

namespace npusim::cli {

// The devices for options whose mode may also be "both". Throws Error.
std::vector<conformance::CheckDevice> check_devices(const DeviceOptions& options);

}  // namespace npusim::cli
