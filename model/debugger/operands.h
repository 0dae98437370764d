// A command's operands as arrays. Each function throws Error if its operand cannot be read.
#pragma once

#include <npusim/model/array.h>
#include <npusim/model/memory.h>

#include <cstdint>
#include <span>

#include "model/datapath/datapath.h"

namespace npusim {

// `chained` holds the map if it passes between the operations of a chain.
Array read_feature_map(const FeatureMap& map, const Memory& memory,
                       std::span<const std::uint8_t> chained);
Array read_dma_side(const DmaOperation& dma, const DmaSide& side, const Memory& memory,
                    std::span<const std::uint8_t> on_chip);
Array compute_accumulators(const Kernel& kernel);
Array weights_of(const Kernel& kernel);
Array scaling_of(const Kernel& kernel);
// An 8-bit range has one entry for each code; a 16-bit one has pairs of base and slope.
Array table_of(const Kernel& kernel);

}  // namespace npusim
