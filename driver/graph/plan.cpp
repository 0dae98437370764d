#include "driver/graph/plan.h"

#include <fmt/format.h>
#include <npusim/model/error.h>
#include <xxhash.h>

#include "driver/graph/bricks.h"
#include "driver/graph/tasks.h"
#include "model/core/family.h"

namespace npusim::driver::graph {
namespace {

void find_buffer_lifetimes(Plan& plan) {
  for (int step = 0; step < std::ssize(plan.steps); ++step) {
    const auto use = [&](const Region& region) {
      PlanBuffer& buffer = plan.buffers[region.index];
      if (buffer.last_step < 0) buffer.first_step = step;
      buffer.last_step = step;
    };
    if (const auto* dma = std::get_if<DmaOperation>(&plan.steps[step].work)) {
      use(dma->source.region);
      use(dma->destination.region);
    } else {
      for_each_map(std::get<Task>(plan.steps[step].work).operation,
                   [&](const FeatureMap& map) { use(map.region); });
    }
  }
  for (const PlanTensor& input : plan.inputs) plan.buffers[input.buffer].first_step = -1;
  for (const PlanTensor& output : plan.outputs) {
    plan.buffers[output.buffer].last_step = static_cast<int>(plan.steps.size());
  }
}

// A site is known by the work of the whole graph and its place there. Weights play no part, so a
// log outlives retraining.
void name_sites(Plan& plan) {
  std::string work;
  for (const Site& site : plan.sites) work += site.workload + '\n';
  const XXH64_hash_t fingerprint = XXH64(work.data(), work.size(), 0);
  for (std::size_t i = 0; i < plan.sites.size(); ++i) {
    plan.sites[i].name = fmt::format("{:016x}/{}", fingerprint, i);
  }
}

}  // namespace

Plan make_plan(const Graph& graph, const CompileOptions& options) {
  if (graph.outputs().empty()) throw Error("the graph has no output");
  Plan plan = {options.npu, options.memory_mode.value_or(default_memory_mode(options.npu))};
  plan.target =
      fmt::format("{} {} {}", plan.npu.name(), options.system, npusim::to_string(plan.memory_mode));
  plan.keep_formats = options.keep_formats;
  plan.weight_buffer_bytes = options.weight_buffer_bytes;
  if (plan.memory_mode == MemoryMode::SramOnly) plan.weight_buffer_bytes = 0;
  if (plan.memory_mode == MemoryMode::DedicatedSram) {
    if (!facts_of(plan.npu).writes_external_memory) {
      throw Error("dedicated-sram puts the arena on AXI1, where a U55 only reads");
    }
    plan.fast_scratch_bytes = options.fast_scratch_bytes / 16 * 16;
    plan.weight_buffer_bytes = std::min(plan.weight_buffer_bytes, plan.fast_scratch_bytes);
  }

  plan.graph = rewrite(graph, options.rewrites);
  if (options.fuse) {
    std::vector<Rewrite> rewrites = options.rewrites;
    for (Rewrite& fusion : fusions()) rewrites.push_back(std::move(fusion));
    plan.graph = rewrite(plan.graph, rewrites);
  }
  lower_graph(plan);
  find_buffer_lifetimes(plan);
  find_brick_sites(plan);
  name_sites(plan);
  return plan;
}

}  // namespace npusim::driver::graph
