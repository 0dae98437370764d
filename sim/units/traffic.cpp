#include "sim/units/traffic.h"

#include <bit>

#include "model/base/integers.h"
#include "sim/units/dma_runs.h"
#include "sim/units/parameters.h"

namespace npusim::sim {
namespace {

// Runs of equal length, whose addresses differ by sums of strides.
struct Runs {
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  std::uint64_t count = 1;
  std::uint64_t stride_bits = 0;  // all strides, ORed: the lowest bit is their common alignment

  Runs repeated(std::uint64_t times, std::int64_t stride) const {
    return {address, bytes, count * times, times > 1 ? stride_bits | stride : stride_bits};
  }

  // How many aligned units the runs touch.
  std::uint64_t units(std::uint64_t unit) const {
    const std::uint64_t bits = stride_bits | unit;
    const std::uint64_t alignment = bits & -bits;
    const std::uint64_t reach = ((address & (alignment - 1)) + bytes - 1) & -alignment;
    return count + ((count * reach + unit / 2) >> std::countr_zero(unit));
  }

  Traffic traffic(const BusShape& bus) const {
    if (bytes == 0 || count == 0) return {};
    return {units(bus.burst_bytes), units(bus.beat_bytes)};
  }
};

// Pixels that follow each other in memory share their bursts.
Runs pixel_runs(const FeatureMap& map, const Box& box, std::uint64_t address, std::int64_t bytes) {
  const Runs row =
      map.stride_x == bytes
          ? Runs{address, static_cast<std::uint64_t>(bytes * box.width)}
          : Runs{address, static_cast<std::uint64_t>(bytes)}.repeated(box.width, map.stride_x);
  return row.repeated(box.height, map.stride_y);
}

// Bricks move whole, however few of their channels are in use.
Traffic brick_traffic(const BusShape& bus, const FeatureMap& map, const Box& box) {
  const int first = box.c / kBrickDepth;
  const int bricks = ceil_div(box.c + box.depth, kBrickDepth) - first;
  return pixel_runs(map, box, map.address(box.y, box.x, first * kBrickDepth),
                    kBrickDepth * element_bytes(map.type))
      .repeated(bricks, map.stride_c)
      .traffic(bus);
}

}  // namespace

Traffic run_traffic(const BusShape& bus, std::uint64_t address, std::uint64_t bytes) {
  return Runs{address, bytes}.traffic(bus);
}

Traffic read_traffic(const BusShape& bus, const FeatureMap& map, const Box& box) {
  if (box.empty()) return {};
  if (map.layout == Layout::Nhcwb16) return brick_traffic(bus, map, box);
  return pixel_runs(map, box, map.address(box.y, box.x, box.c), box.depth * element_bytes(map.type))
      .traffic(bus);
}

Traffic write_traffic(const BusShape& bus, const FeatureMap& map, const Box& box,
                      int group_channels) {
  if (map.layout == Layout::Nhcwb16 || box.depth <= kBrickDepth) return read_traffic(bus, map, box);

  const std::uint64_t size = element_bytes(map.type);
  const auto groups = [&](int c, int depth, int count) {
    return Runs{map.address(box.y, box.x, c), depth * size}
        .repeated(count, group_channels * element_bytes(map.type))
        .repeated(box.width, map.stride_x)
        .repeated(box.height, map.stride_y)
        .traffic(bus);
  };
  const int rest = box.depth % group_channels;
  return groups(box.c, group_channels, box.depth / group_channels) +
         groups(box.c + box.depth - rest, rest, 1);
}

Traffic dma_traffic(const BusShape& bus, const DmaOperation& dma, const DmaSide& side,
                    std::uint64_t first, std::uint64_t count) {
  Traffic total;
  for_each_dma_run(dma, side, first, count,
                   [&](ByteRange run) { total = total + run_traffic(bus, run.begin, run.size()); });
  return total;
}

}  // namespace npusim::sim
