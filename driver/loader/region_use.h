#pragma once

#include <npusim/driver/model.h>
#include <npusim/model/memory.h>
#include <npusim/model/operation.h>

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

namespace npusim::driver {

// The bounds of what a command reads or writes for one purpose.
struct RegionAccess {
  std::string_view role;  // "ifm", "ifm2", "weights", "ofm", "dma-source" or "dma-destination"
  int region = 0;
  ByteRange offsets;
};

// For a command from decode_stream().
std::vector<RegionAccess> region_accesses(const Command& command);

// How far into each region the model's streams reach. A stream that does not decode counts for
// nothing here; running it gives the fault.
std::array<std::uint64_t, kRegionCount> addressed_region_bytes(const Model& model);

}  // namespace npusim::driver
