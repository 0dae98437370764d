// What a model needs from a target: NPU, memory and CPU operators.
#pragma once

#include <npusim/driver/model.h>

#include <string>

namespace npusim::conformance {

std::string model_info_text(const driver::Model& model);
std::string model_info_json(const driver::Model& model);

}  // namespace npusim::conformance
