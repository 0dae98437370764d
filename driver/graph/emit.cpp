#include "driver/graph/emit.h"

#include <fmt/format.h>

#include <algorithm>

#include "driver/codegen/filter.h"
#include "driver/codegen/pieces.h"
#include "driver/formats/payload.h"
#include "driver/graph/bricks.h"
#include "model/base/bytes.h"
#include "model/base/errors.h"

namespace npusim::driver::graph {
namespace {

DmaOperation placed_dma(const Arena& arena, DmaOperation dma) {
  for (DmaSide* side : {&dma.source, &dma.destination}) {
    const Placement& place = arena.places[side->region.index];
    side->region.index = place.region;
    side->offset += place.offset;
  }
  return dma;
}

// Of the slices that the task would prefetch, the largest that fits the limit.
std::uint64_t largest_prefetched_slice(const NpuConfig& npu, const Task& task,
                                       std::uint64_t limit) {
  std::uint64_t largest = 0;
  if (!task.filter || !task.schedule.prefetch) return largest;
  for (const Piece& piece : cut_into_pieces(npu, task)) {
    const std::uint64_t bytes =
        FilterEncoder::encode(*task.filter, npu, piece.operation, piece.first_channel)
            ->bytes.size();
    if (bytes <= limit) largest = std::max(largest, bytes);
  }
  return largest;
}

}  // namespace

Task placed_task(const Plan& plan, const Arena& arena, Task task) {
  for_each_map(task.operation, [&](FeatureMap& map) {
    const int buffer = map.region.index;
    if (arena.bricks[buffer]) map = *in_bricks(map, plan.buffers[buffer]);
    map.region.index = arena.places[buffer].region;
    const bool tiled = map.width0 < kMaxExtent || map.height0 < kMaxExtent;
    for (int tile = 0; tile < (tiled ? 4 : 1); ++tile) {
      map.tile_offsets.at(tile) += arena.places[buffer].offset;
    }
  });
  if (!task.operation.reads_ifm2()) task.operation.ifm2.region = {};
  return task;
}

Schedule resolved_schedule(const Plan& plan, const Arena& arena, int site, Schedule schedule) {
  Task task = placed_task(plan, arena, plan.task(site));
  task.schedule = schedule;
  const KernelOperation first = cut_into_pieces(plan.npu, task).front().operation;
  schedule.block = first.block;
  if (first.kind == OpKind::Conv) schedule.weight_order = first.weight_order;
  return schedule;
}

Model emit_steps(const Plan& plan, std::span<const SiteChoice> choices, const Arena& arena,
                 StepRange range) {
  const std::span steps = std::span(plan.steps).subspan(range.begin, range.end - range.begin);
  const auto with_task = [&](const PlanStep& step, const auto& action) {
    Task task = placed_task(plan, arena, std::get<Task>(step.work));
    task.schedule = choices[step.site].schedule;
    with_context(fmt::format("'{}'", plan.sites[step.site].node), [&] { action(task); });
  };
  std::uint64_t slice_bytes = 0;
  for (const PlanStep& step : steps) {
    if (step.site < 0) continue;
    with_task(step, [&](const Task& task) {
      slice_bytes = std::max(
          slice_bytes, largest_prefetched_slice(plan.npu, task, plan.weight_buffer_bytes / 2));
    });
  }

  Model model = {
      .source = "the compiled graph", .format = ModelFormat::VelaRaw, .config = plan.npu};
  model.region_bytes = arena.region_bytes;
  const int region = plan.fast_scratch_bytes > 0 ? kFastScratchRegion : kArenaRegion;
  const RegionSpan weight_buffer = {{region}, model.region_bytes.at(region), 2 * slice_bytes};
  model.region_bytes.at(region) += weight_buffer.bytes;

  ProgramBuilder builder(plan.npu, {kConstantsRegion, weight_buffer});
  builder.add_constant(plan.constants);  // first, so that their offsets hold
  for (const PlanStep& step : steps) {
    if (const auto* dma = std::get_if<DmaOperation>(&step.work)) {
      builder.add(placed_dma(arena, *dma));
    } else {
      with_task(step, [&](const Task& task) { builder.add(task); });
    }
  }
  Program program = builder.finish();
  if (as_byte_span(program.words).size() > kMaxStreamBytes) {
    throw Error("the command stream exceeds the hardware limit of 16 MiB");
  }
  model.storage = std::make_shared<const Bytes>(std::move(program.constants));
  model.streams.push_back({std::move(program.words), *model.storage});
  model.steps.push_back({Step::Unit::Npu, 0});
  return model;
}

Model emit_model(const Plan& plan, std::span<const SiteChoice> choices) {
  const Arena arena = allocate_arena(plan, choices);
  Model model = emit_steps(plan, choices, arena, {0, static_cast<int>(plan.steps.size())});
  const auto expose = [&](const std::vector<PlanTensor>& tensors, std::vector<int>& indices,
                          std::vector<StreamOperand>& operands) {
    for (const PlanTensor& tensor : tensors) {
      indices.push_back(static_cast<int>(model.tensors.size()));
      operands.push_back({indices.back(), arena.places[tensor.buffer]});
      model.tensors.push_back(tensor.description);
      model.tensors.back().placement = arena.places[tensor.buffer];
    }
  };
  expose(plan.inputs, model.inputs, model.streams[0].inputs);
  expose(plan.outputs, model.outputs, model.streams[0].outputs);
  return model;
}

}  // namespace npusim::driver::graph
