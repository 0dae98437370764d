#include "driver/graph/arena.h"

#include <fmt/format.h>
#include <npusim/model/error.h>

#include <algorithm>
#include <numeric>

#include "driver/graph/bricks.h"
#include "model/base/integers.h"

namespace npusim::driver::graph {
namespace {

class RegionPacker {
 public:
  // The lowest offset at which the buffer meets none that is live with it.
  std::uint64_t lowest_gap(const PlanBuffer& buffer, std::uint64_t bytes) const {
    std::uint64_t offset = 0;
    for (const Tenant& other : tenants_) {
      if (other.range.begin >= offset + bytes) break;
      if (other.first_step <= buffer.last_step && buffer.first_step <= other.last_step) {
        offset = std::max(offset, other.range.end);
      }
    }
    return offset;
  }

  void occupy(const PlanBuffer& buffer, ByteRange range) {
    const auto next = std::ranges::upper_bound(
        tenants_, range.begin, {}, [](const Tenant& other) { return other.range.begin; });
    tenants_.insert(next, {range, buffer.first_step, buffer.last_step});
  }

 private:
  struct Tenant {
    ByteRange range;
    int first_step;
    int last_step;
  };

  std::vector<Tenant> tenants_;  // by offset
};

}  // namespace

Arena allocate_arena(const Plan& plan, std::span<const SiteChoice> choices) {
  const std::size_t count = plan.buffers.size();
  Arena arena = {std::vector<Placement>(count), std::vector<bool>(count)};
  arena.places[0] = {kConstantsRegion, 0};
  std::vector<std::uint64_t> sizes(count);
  for (std::size_t i = 1; i < count; ++i) {
    const PlanBuffer& buffer = plan.buffers[i];
    arena.bricks[i] = buffer.brick_site >= 0 && choices[buffer.brick_site].bricks;
    if (buffer.first_step > buffer.last_step) continue;
    sizes[i] = round_up(arena.bricks[i] ? bytes_in_bricks(buffer) : buffer.bytes, 16);
  }
  // The largest go first, and the small ones fill the gaps.
  std::vector<std::size_t> order(count - 1);
  std::iota(order.begin(), order.end(), 1);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t i) { return sizes[i]; });

  const std::uint64_t fast_bytes =
      plan.fast_scratch_bytes - std::min(plan.fast_scratch_bytes, plan.weight_buffer_bytes);
  std::array<RegionPacker, kRegionCount> packers;
  for (const std::size_t i : order) {
    const PlanBuffer& buffer = plan.buffers[i];
    if (sizes[i] == 0) break;
    Placement& place = arena.places[i];
    place = {kFastScratchRegion, packers[kFastScratchRegion].lowest_gap(buffer, sizes[i])};
    if (buffer.seen_by_host || place.offset + sizes[i] > fast_bytes) {
      place = {kArenaRegion, packers[kArenaRegion].lowest_gap(buffer, sizes[i])};
    }
    const ByteRange range = {place.offset, place.offset + sizes[i]};
    packers.at(place.region).occupy(buffer, range);
    arena.region_bytes.at(place.region) = std::max(arena.region_bytes.at(place.region), range.end);
  }
  if (arena.region_bytes[kArenaRegion] > Memory::kDefaultLimitBytes) {
    throw Error(fmt::format("the graph needs an arena of {} bytes, above the limit of 4 GiB",
                            arena.region_bytes[kArenaRegion]));
  }
  return arena;
}

}  // namespace npusim::driver::graph
