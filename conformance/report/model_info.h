// What a model needs from a target: NPU, memory and CPU operators.
#pragma once

#include <npusim/driver/model.h>

#include <cstdint>
#include <string>

namespace npusim::conformance {

// The file, or of a bare stream its words and constants.
std::uint64_t flash_bytes(const driver::Model& model);
// 0 unless a command uses it.
std::uint64_t fast_scratch_bytes(const driver::Model& model);

std::string model_info_text(const driver::Model& model);
std::string model_info_json(const driver::Model& model);

}  // namespace npusim::conformance
