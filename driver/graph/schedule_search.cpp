#include "driver/graph/schedule_search.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "driver/codegen/pieces.h"
#include "driver/codegen/target.h"
#include "driver/graph/choices.h"
#include "driver/graph/emit.h"
#include "model/base/integers.h"

namespace npusim::driver::graph {
namespace {

std::vector<Schedule> weight_fetches(const Plan& plan, const Task& task) {
  std::vector<Schedule> fetches = {{}};
  if (!task.filter) return fetches;
  const int depth = task.operation.ofm.shape.depth;
  // Weights may code to half their plain size. A slice that still does not fit is not prefetched.
  const auto may_fit = [&](int channels) {
    return channels * plain_channel_bytes(*task.filter) <= plan.weight_buffer_bytes;
  };
  if (may_fit(depth)) fetches.push_back({.prefetch = true});
  for (const int slice : {16, 32, 48, 64, 128, 256}) {
    if (slice < depth && may_fit(slice))
      fetches.push_back({.slice_depth = slice, .prefetch = true});
  }
  return fetches;
}

std::vector<int> stripe_heights(const NpuConfig& npu, const KernelOperation& op) {
  constexpr int kMinRows = 4;
  std::vector<int> heights = {0};
  for (const int stripes : {2, 4}) {
    const int rows = round_up(ceil_div(op.ofm.shape.height, stripes), npu.micro_block.height);
    if (has_weights(op.kind) && can_stripe(op) && rows >= kMinRows) heights.push_back(rows);
  }
  return heights;
}

bool differ_in_block_only(SiteChoice a, const SiteChoice& b) {
  a.schedule.block = b.schedule.block;
  a.schedule.weight_order = b.schedule.weight_order;
  return a == b;
}

}  // namespace

std::vector<SiteChoice> schedule_space(const Plan& plan, const Arena& arena, int site) {
  Task task = placed_task(plan, arena, plan.task(site));
  std::vector<SiteChoice> space;
  for (const Schedule& fetch : weight_fetches(plan, task)) {
    for (const int rows : stripe_heights(plan.npu, task.operation)) {
      task.schedule = fetch;
      task.schedule.stripe_height = rows;
      const KernelOperation piece = cut_into_pieces(plan.npu, task).front().operation;
      const std::vector<BlockChoice> blocks =
          codegen_target(plan.npu).ranked_blocks(plan.npu, piece, task.schedule);
      for (const bool bricks : {false, true}) {
        if (bricks && !plan.decides_bricks(site)) continue;
        for (const BlockChoice& block : blocks) {
          Schedule schedule = task.schedule;
          schedule.block = block.block;
          if (piece.kind == OpKind::Conv) schedule.weight_order = block.order;
          space.push_back({schedule, bricks});
        }
      }
    }
  }
  return space;
}

ScheduleSearch::ScheduleSearch(const std::vector<SiteChoice>& space, std::uint64_t seed)
    : space_(space), positions_(space.size()), proposed_(space.size()), random_(seed) {
  std::ranges::transform(space, positions_.begin(), position_of);
}

// A unit of distance is about a doubling of one extent of the block.
ScheduleSearch::Position ScheduleSearch::position_of(const SiteChoice& choice) {
  const Schedule& schedule = choice.schedule;
  const auto octaves = [](int value) { return std::log2(static_cast<float>(value)); };
  return {octaves(schedule.block->height),
          octaves(schedule.block->width),
          octaves(schedule.block->depth) * 0.7F,
          schedule.weight_order == WeightOrder::PartKernel ? 0.6F : 0,
          schedule.stripe_height == 0 ? 0 : 1 + octaves(schedule.stripe_height) / 8,
          schedule.slice_depth == 0 ? 3 : octaves(schedule.slice_depth) * 0.45F,
          schedule.prefetch ? 0.7F : 0,
          choice.bricks ? 0.7F : 0};
}

const SiteChoice* ScheduleSearch::next(const SiteChoice& best) {
  std::optional<std::size_t> index = next_opening(best);
  if (!index && ++turn_ % 2 == 0) index = next_block(best);
  if (!index) index = nearest(best);
  if (!index) return nullptr;
  proposed_[*index] = true;
  return &space_[*index];
}

std::optional<std::size_t> ScheduleSearch::next_opening(const SiteChoice& best) const {
  for (std::size_t i = 0; turn_ == 0 && i < space_.size(); ++i) {
    const bool leads = i == 0 || !differ_in_block_only(space_[i], space_[i - 1]);
    if (leads && !proposed_[i] && space_[i].schedule.stripe_height == 0 &&
        space_[i].bricks == best.bricks) {
      return i;
    }
  }
  return std::nullopt;
}

std::optional<std::size_t> ScheduleSearch::next_block(const SiteChoice& best) const {
  for (std::size_t i = 0; i < space_.size(); ++i) {
    if (!proposed_[i] && differ_in_block_only(space_[i], best)) return i;
  }
  return std::nullopt;
}

std::optional<std::size_t> ScheduleSearch::nearest(const SiteChoice& best) {
  const Position centre = position_of(best);
  std::optional<std::size_t> found;
  float shortest = std::numeric_limits<float>::infinity();
  for (std::size_t i = 0; i < space_.size(); ++i) {
    if (proposed_[i]) continue;
    float distance = 0;
    for (std::size_t axis = 0; axis < centre.size(); ++axis) {
      distance += std::abs(positions_[i][axis] - centre[axis]);
    }
    if (distance >= shortest) continue;
    distance += static_cast<float>(random_() % 256) / 1024;  // breaks ties
    if (distance < shortest) {
      shortest = distance;
      found = i;
    }
  }
  return found;
}

}  // namespace npusim::driver::graph
