#include "conformance/fuzz/commands/program_memory.h"

#include <algorithm>

#include "model/base/integers.h"

namespace npusim::conformance {
namespace {

PlacedMap moved_to(PlacedMap placed, const Allotment& place) {
  placed.place = place;
  placed.map.region.index = place.region;
  for (std::uint64_t& offset : placed.map.tile_offsets) offset += place.offset;
  return placed;
}

}  // namespace

ProgramMemory::ProgramMemory(const NpuConfig& config, Choices& choices)
    : choices_(choices),
      memory_mode_(choices.pick(
          {default_memory_mode(config), MemoryMode::SharedSram, MemoryMode::SramOnly})),
      noise_(choices.bulk()) {}

Allotment ProgramMemory::allot(std::int64_t bytes, bool writable) {
  // Region 0 is read-only on a U55.
  const int region = writable ? choices_.pick({1, 1, 1, 2, 2, 3, 7}) : 0;
  const Allotment place = {region, std::ssize(state_.region(region)), round_up(bytes, 16)};
  for (ScalarMemory& image : images_) {
    std::vector<std::uint8_t>& memory = image.region(region);
    for (std::int64_t i = 0; i < place.bytes; i += 8) {
      const std::uint64_t word = noise_.next();
      for (int shift = 0; shift < 64; shift += 8) {
        memory.push_back(static_cast<std::uint8_t>(word >> shift));
      }
    }
  }
  const std::vector<std::uint8_t>& first = images_[0].region(region);
  state_.region(region).insert(state_.region(region).end(), first.begin() + place.offset,
                               first.end());
  if (writable) writable_.push_back(place);
  return place;
}

Allotment ProgramMemory::allot_privately(std::int64_t bytes) {
  const Allotment place = allot(bytes, true);
  writable_.pop_back();
  return place;
}

Allotment ProgramMemory::allot_for_output(std::int64_t bytes, std::span<const Allotment> busy) {
  const bool reuse = choices_.chance(35);
  for (auto old = writable_.rbegin(); reuse && old != writable_.rend(); ++old) {
    if (old->bytes >= bytes && std::ranges::find(busy, *old) == busy.end()) return *old;
  }
  return allot(bytes, true);
}

void ProgramMemory::preload(const Allotment& place, int round,
                            std::span<const std::uint8_t> bytes) {
  std::ranges::copy(bytes, images_.at(round).region(place.region).begin() + place.offset);
  if (round == 0) std::ranges::copy(bytes, state_.region(place.region).begin() + place.offset);
}

PlacedMap ProgramMemory::lay_out(DataType type, const Shape3& shape, bool may_repeat) {
  FeatureMap map = {
      .type = type, .layout = choices_.pick({Layout::Nhwc, Layout::Nhcwb16}), .shape = shape};
  const int tiles = choices_.pick({1, 1, 1, 2, 4});
  map.height0 = choices_.number(tiles == 1 ? shape.height : 1, shape.height);
  map.height1 =
      choices_.number(tiles < 4 ? map.height0 : 1, tiles < 4 ? map.height0 : shape.height);
  map.width0 = choices_.number(tiles < 4 ? shape.width : 1, shape.width);

  const bool bricks = map.layout == Layout::Nhcwb16;
  const std::int64_t size = element_bytes(type);
  const std::int64_t unit = bricks ? 16 : size;
  struct Axis {
    std::int64_t* stride;
    int count;
  };
  std::array<Axis, 3> axes = {
      Axis{&map.stride_x, std::max(map.width0, shape.width - map.width0)},
      Axis{&map.stride_c, bricks ? ceil_div(shape.depth, kBrickDepth) : 1},
      Axis{&map.stride_y, tiles == 1
                              ? shape.height
                              : std::max({map.height0, map.height1,
                                          shape.height - std::min(map.height0, map.height1)})}};
  const bool odd = choices_.chance(40);
  std::swap(axes[0], axes[choices_.number(0, odd ? 2 : 0)]);
  std::swap(axes[1], axes[choices_.number(1, odd ? 2 : 1)]);

  std::int64_t extent = size * (bricks ? kBrickDepth : shape.depth);
  std::int64_t origin = 0;
  for (const Axis& axis : axes) {
    const std::int64_t pitch = extent + unit * choices_.number(0, odd ? 2 : 0);
    const int direction = choices_.number(0, odd ? 6 : 0);
    *axis.stride = direction == 6 && may_repeat ? 0 : (direction >= 4 ? -pitch : pitch);
    if (*axis.stride < 0) origin += (axis.count - 1) * pitch;
    extent += (axis.count - 1) * std::abs(*axis.stride);
  }

  // The second tile of a rolling buffer lies ahead of the first.
  const std::int64_t lead = unit * choices_.number(0, 3);
  const std::array<int, 4> slots = {tiles - 1, tiles == 4 ? 1 : 0, 0, tiles == 4 ? 2 : 0};
  for (int tile = 0; tile < 4; ++tile)
    map.tile_offsets[tile] = lead + origin + slots[tile] * extent;
  return {map, {0, 0, lead + tiles * extent}};
}

PlacedMap ProgramMemory::new_input(DataType type, const Shape3& shape, const ValueSource& values) {
  return new_values(type, shape, values, !choices_.chance(20));
}

PlacedMap ProgramMemory::new_constant(DataType type, const Shape3& shape,
                                      const ValueSource& values) {
  return new_values(type, shape, values, false);
}

PlacedMap ProgramMemory::new_values(DataType type, const Shape3& shape, const ValueSource& values,
                                    bool writable) {
  PlacedMap input = lay_out(type, shape, true);
  input = moved_to(input, allot(input.place.bytes, writable));
  Random random = choices_.bulk();
  for (int y = 0; y < shape.height; ++y) {
    for (int x = 0; x < shape.width; ++x) {
      for (int c = 0; c < shape.depth; ++c) {
        const std::int64_t first = values.draw(random);
        state_.store(input.map, y, x, c, first);
        images_[0].store(input.map, y, x, c, first);
        images_[1].store(input.map, y, x, c, values.draw(random));
      }
    }
  }
  return input;
}

PlacedMap ProgramMemory::new_output(DataType type, const Shape3& shape,
                                    std::span<const Allotment> busy) {
  const PlacedMap output = lay_out(type, shape, false);
  return moved_to(output, allot_for_output(output.place.bytes, busy));
}

std::optional<PlacedMap> ProgramMemory::earlier_output() {
  const int age = choices_.pick({0, 0, 0, 1, 1, 2});
  if (age == 0 || age > std::ssize(outputs_)) return std::nullopt;
  return outputs_[outputs_.size() - age];
}

std::optional<Allotment> ProgramMemory::earlier_bytes() {
  const int age = choices_.number(0, 4);
  if (age == 0 || age > std::ssize(writable_)) return std::nullopt;
  return writable_[writable_.size() - age];
}

}  // namespace npusim::conformance
