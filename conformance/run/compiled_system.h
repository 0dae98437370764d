// The memory system that a program says it was compiled for.
#pragma once

#include <npusim/conformance/options.h>
#include <npusim/driver/model.h>

#include <string>

namespace npusim::conformance {

// The preset that stands for the model's system configuration. Empty if there is none.
std::string preset_for(const driver::Model& model);

// With that preset, unless the options name a system or count no cycles.
DeviceOptions with_compiled_system(DeviceOptions options, const driver::Model& model);

}  // namespace npusim::conformance
