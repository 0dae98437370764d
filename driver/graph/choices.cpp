#include "driver/graph/choices.h"

#include <algorithm>

#include "driver/codegen/pieces.h"
#include "driver/codegen/target.h"
#include "model/base/errors.h"

namespace npusim::driver::graph {
namespace {

// Small slices let the operation start early, and each later one arrives while it works.
Schedule schedule_by_rule(const Plan& plan, const Task& task) {
  constexpr std::int64_t kPixelsOfAnyBlock = 4;
  const std::uint64_t slice_bytes = codegen_target(plan.npu).prefetch_slice_bytes(plan.npu);
  // Weights that are read once gain nothing from a buffer.
  const Shape3& ofm = task.operation.ofm.shape;
  if (!task.filter || ofm.elements() <= kPixelsOfAnyBlock * ofm.depth) return {};
  const std::uint64_t brick_bytes = kBrickDepth * plain_channel_bytes(*task.filter);
  const std::uint64_t half = plan.weight_buffer_bytes / 2;
  if (brick_bytes > half) return {};
  const int bricks = static_cast<int>(std::min(slice_bytes, half) / brick_bytes);
  const int depth = kBrickDepth * std::max(bricks, 1);
  return {.slice_depth = depth < ofm.depth ? depth : 0, .prefetch = true};
}

}  // namespace

std::uint64_t plain_channel_bytes(const Filter& filter) {
  return filter.taps().elements() + kScaleRecordBytes;
}

const TuningRecord* find_record(const Plan& plan, int site, const TuningLog& log) {
  return log.find(plan.target, plan.sites[site].workload, plan.sites[site].name);
}

std::vector<SiteChoice> choose_schedules(const Plan& plan, const TuningLog& log) {
  std::vector<SiteChoice> choices;
  choices.reserve(plan.sites.size());
  for (int site = 0; site < std::ssize(plan.sites); ++site) {
    const TuningRecord* record = find_record(plan, site, log);
    if (record == nullptr) {
      choices.push_back({schedule_by_rule(plan, plan.task(site)), plan.decides_bricks(site)});
      continue;
    }
    Task task = plan.task(site);
    task.schedule = record->schedule;
    with_context(fmt::format("the tuning log's schedule for {}", record->workload),
                 [&] { cut_into_pieces(plan.npu, task); });
    choices.push_back({record->schedule, record->bricks && plan.decides_bricks(site)});
  }
  return choices;
}

}  // namespace npusim::driver::graph
