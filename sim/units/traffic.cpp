#include "sim/units/traffic.h"

#include <algorithm>
#include <bit>

#include "model/base/integers.h"
#include "sim/units/dma_runs.h"

namespace npusim::sim {
namespace {

// How many aligned units the runs touch, if each address that their common alignment allows is as
// frequent as any other. That is exact if the alignment is a whole unit.
std::uint64_t mean_units(const Runs& runs, std::uint64_t stride_bits, std::uint64_t unit) {
  const std::uint64_t bits = stride_bits | unit;
  const std::uint64_t alignment = bits & -bits;
  const std::uint64_t reach = ((runs.address & (alignment - 1)) + runs.bytes - 1) & -alignment;
  return runs.count() + ((runs.count() * reach + unit / 2) >> std::countr_zero(unit));
}

std::uint64_t counted_units(const Runs& runs, std::uint64_t unit) {
  const auto& [inner, middle, outer] = runs.axes;
  const int shift = std::countr_zero(unit);
  std::uint64_t units = runs.count();
  for (std::int64_t k = 0; k < outer.count; ++k) {
    for (std::int64_t j = 0; j < middle.count; ++j) {
      std::uint64_t address = runs.address + k * outer.stride + j * middle.stride;
      for (std::uint32_t i = 0; i < inner.count; ++i, address += inner.stride) {
        units += ((address & (unit - 1)) + runs.bytes - 1) >> shift;
      }
    }
  }
  return units;
}

Runs::Axis axis(int count, std::int64_t stride) {
  return {static_cast<std::uint32_t>(count), stride};
}

// `bytes` of each of the box's pixels from channel `c` on, and as much again along `depth`. Pixels
// that follow each other in memory share their bursts.
Runs pixel_runs(const FeatureMap& map, const Box& box, int c, std::int64_t bytes,
                Runs::Axis depth = {}) {
  const bool joined = map.stride_x == bytes;
  return {
      .address = map.address(box.y, box.x, c),
      .bytes = static_cast<std::uint64_t>(joined ? bytes * box.width : bytes),
      .axes = {axis(joined ? 1 : box.width, map.stride_x), depth, axis(box.height, map.stride_y)}};
}

Runs brick_runs(const FeatureMap& map, const Box& box, int first, int bricks) {
  return pixel_runs(map, box, first * kBrickDepth,
                    std::int64_t{kBrickDepth} * element_bytes(map.type),
                    axis(bricks, map.stride_c));
}

void add_read(const FeatureMap& map, const Box& box, RunList& list) {
  const int first = box.c / kBrickDepth;
  list.push_back(
      map.layout == Layout::Nhcwb16
          ? brick_runs(map, box, first, ceil_div(box.c + box.depth, kBrickDepth) - first)
          : pixel_runs(map, box, box.c, std::int64_t{box.depth} * element_bytes(map.type)));
}

void add_brick_write(const FeatureMap& map, const Box& box, RunList& list) {
  const int size = element_bytes(map.type);
  for (int c = box.c, end = box.c + box.depth; c < end;) {
    const int lane = c % kBrickDepth;
    const int whole = lane == 0 ? (end - c) / kBrickDepth : 0;
    Runs& runs = list.emplace_back(brick_runs(map, box, c / kBrickDepth, std::max(whole, 1)));
    const int channels = whole != 0 ? whole * kBrickDepth : std::min(end - c, kBrickDepth - lane);
    if (whole == 0) {
      runs.lanes = {static_cast<std::uint8_t>(kBrickDepth * size),
                    static_cast<std::uint8_t>(lane * size),
                    static_cast<std::uint8_t>((lane + channels) * size)};
    }
    c += channels;
  }
}

void add_write(const FeatureMap& map, const Box& box, int group_channels, RunList& list) {
  if (map.layout == Layout::Nhcwb16) return add_brick_write(map, box, list);
  if (box.depth <= kBrickDepth) return add_read(map, box, list);
  const std::int64_t size = element_bytes(map.type);
  const auto add_groups = [&](int c, int depth, int count) {
    if (depth == 0 || count == 0) return;
    list.push_back({.address = map.address(box.y, box.x, c),
                    .bytes = static_cast<std::uint64_t>(depth * size),
                    .axes = {axis(count, depth * size), axis(box.width, map.stride_x),
                             axis(box.height, map.stride_y)}});
  };
  const int rest = box.depth % group_channels;
  add_groups(box.c, group_channels, box.depth / group_channels);
  add_groups(box.c + box.depth - rest, rest, 1);
}

bool has_one_tile(const FeatureMap& map) {
  return map.width0 >= map.shape.width && map.height0 >= map.shape.height;
}

}  // namespace

std::uint64_t Runs::address_of(std::uint64_t index) const {
  std::uint64_t result = address;
  for (const Axis& each : axes) {
    result += index % each.count * each.stride;
    index /= each.count;
  }
  return result;
}

Traffic traffic_of(const BusShape& bus, std::span<const Runs> list) {
  Traffic total;
  for (const Runs& runs : list) {
    std::uint64_t stride_bits = 0;  // the lowest bit of these is the strides' common alignment
    for (const Runs::Axis& each : runs.axes) stride_bits |= each.count > 1 ? each.stride : 0;
    const std::uint64_t beats = (stride_bits & (bus.beat_bytes - 1)) == 0
                                    ? mean_units(runs, stride_bits, bus.beat_bytes)
                                    : counted_units(runs, bus.beat_bytes);
    total = total + Traffic{std::min(beats, mean_units(runs, stride_bits, bus.burst_bytes)), beats};
  }
  return total;
}

std::uint64_t bytes_of(std::span<const Runs> list) {
  std::uint64_t bytes = 0;
  for (const Runs& runs : list) bytes += runs.bytes * runs.count();
  return bytes;
}

void list_read(const FeatureMap& map, const Box& box, RunList& list) {
  list.clear();
  if (box.empty()) return;
  if (has_one_tile(map)) return add_read(map, box, list);
  for (int tile = 0; tile < 4; ++tile) {
    const Box part = intersection(box, tile_box(map, tile));
    if (!part.empty()) add_read(map, part, list);
  }
}

void list_write(const FeatureMap& map, const Box& box, int group_channels, RunList& list) {
  list.clear();
  if (!map.in_memory()) return;
  if (map.rearranged()) return list_write(map.stored(), stored_box(map, box), group_channels, list);
  if (has_one_tile(map)) return add_write(map, box, group_channels, list);
  for (int tile = 0; tile < 4; ++tile) {
    const Box whole = tile_box(map, tile);
    const Box part = intersection(box, whole);
    if (part.empty()) continue;
    const std::size_t first = list.size();
    add_write(map, part, group_channels, list);
    const ByteRange home = tile_bounds(map, whole);
    for (Runs& runs : std::span(list).subspan(first)) runs.home = home;
  }
}

void list_dma(const DmaOperation& dma, const DmaSide& side, std::uint64_t first,
              std::uint64_t count, RunList& list) {
  list.clear();
  for_each_dma_run(dma, side, first, count, [&](ByteRange run) {
    list.push_back({.address = run.begin, .bytes = run.size()});
  });
}

}  // namespace npusim::sim
