// What the embedding bag and the interaction share with their gradients.
#pragma once

#include <npusim/driver/tensor.h>

#include <cstdint>
#include <string_view>
#include <vector>

namespace npusim::driver {

// Where each bag starts, and where the last one ends. Refuses offsets that make no bags.
Shape bag_bounds(std::string_view name, Shape offsets, std::int64_t indices,
                 bool include_last_offset);
void check_features(std::string_view name, const std::vector<Tensor>& features);

}  // namespace npusim::driver
