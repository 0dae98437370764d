// The JSON file that says where a bare command stream keeps its tensors.
#pragma once

#include <npusim/driver/model.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace npusim::driver {

struct StreamLayout {
  std::optional<std::uint64_t> arena_bytes;
  std::vector<ModelTensor> inputs;  // each has a placement
  std::vector<ModelTensor> outputs;
};

// Throws Error, which names the field.
StreamLayout parse_layout(std::string_view json);

}  // namespace npusim::driver
