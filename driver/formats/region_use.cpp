#include "driver/formats/region_use.h"

#include <npusim/model/error.h>

#include <algorithm>

#include "model/core/frontend.h"
#include "model/core/geometry.h"

namespace npusim::driver {

void for_each_operation(const Model& model, int stream,
                        const std::function<void(const Command&)>& visit) {
  try {
    for_each_command(model.config, model.streams[stream].words, [&](const Command& command) {
      if (!std::holds_alternative<Signal>(command) && !std::holds_alternative<Wait>(command)) {
        visit(command);
      }
    });
  } catch (const DeviceFault&) {
    return;
  }
}

std::vector<RegionAccess> region_accesses(const Command& command) {
  std::vector<RegionAccess> accesses;
  if (const auto* dma = std::get_if<DmaOperation>(&command)) {
    const auto add = [&](std::string_view role, const DmaSide& side) {
      if (!side.shram) accesses.push_back({role, side.region.index, bounds(*dma, side)});
    };
    add("dma-source", dma->source);
    add("dma-destination", dma->destination);
    if (dma->index) accesses.push_back({"dma-index", dma->index->region.index, index_bytes(*dma)});
  } else if (const auto* op = std::get_if<KernelOperation>(&command)) {
    const auto add = [&](std::string_view role, const FeatureMap& map) {
      accesses.push_back({role, map.region.index, bounds(map, Box::whole(map.shape))});
    };
    add("ifm", op->ifm);
    if (op->reads_ifm2()) add("ifm2", op->ifm2);
    for (const RegionSpan& span :
         {op->weights[0], op->weights[1], op->more_weights[0], op->more_weights[1]}) {
      accesses.push_back(
          {"weights", span.region.index, {span.address(), span.address() + span.bytes}});
    }
    add("ofm", op->ofm);
  }
  std::erase_if(accesses, [](const RegionAccess& access) { return access.offsets.empty(); });
  return accesses;
}

std::vector<RegionAccess> stream_accesses(const Model& model, int stream) {
  std::vector<RegionAccess> all;
  for_each_operation(model, stream, [&](const Command& command) {
    for (const RegionAccess& access : region_accesses(command)) all.push_back(access);
  });
  return all;
}

std::array<std::uint64_t, kRegionCount> addressed_region_bytes(const Model& model) {
  std::array<std::uint64_t, kRegionCount> ends = {};
  for (int stream = 0; stream < std::ssize(model.streams); ++stream) {
    for_each_operation(model, stream, [&](const Command& command) {
      for (const RegionAccess& access : region_accesses(command)) {
        ends[access.region] = std::max(ends[access.region], access.offsets.end);
      }
    });
  }
  return ends;
}

}  // namespace npusim::driver
