#pragma once

#include <npusim/driver/model.h>
#include <npusim/model/memory.h>
#include <npusim/model/operation.h>

#include <array>
#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

namespace npusim::driver {

// The bounds of what a command reads or writes for one purpose.
struct RegionAccess {
  // "ifm", "ifm2", "weights", "ofm", "dma-source", "dma-destination" or "dma-index"
  std::string_view role;
  int region = 0;
  ByteRange offsets;  // addresses, if the command was issued with bases

  bool writes() const { return role == "ofm" || role == "dma-destination"; }
};

// Visits a stream's kernel operations and DMAs, with every region base 0, one at a time so that a
// long stream costs no memory. It ends quietly at a bad command; running the stream gives the
// fault.
void for_each_operation(const Model& model, int stream,
                        const std::function<void(const Command&)>& visit);

std::vector<RegionAccess> region_accesses(const Command& command);
// Those of a whole stream, in its order.
std::vector<RegionAccess> stream_accesses(const Model& model, int stream);

// How far into each region the model's streams reach.
std::array<std::uint64_t, kRegionCount> addressed_region_bytes(const Model& model);

}  // namespace npusim::driver
