// Source models through the compiler: unfused, fused, and fused with random schedules.
#include <fmt/format.h>
#include <npusim/conformance/mismatch.h>
#include <npusim/driver/compiler.h>
#include <npusim/driver/session.h>

#include <algorithm>
#include <sstream>

#include "conformance/fuzz/program_kind.h"
#include "conformance/fuzz/random_model.h"
#include "conformance/sources/tflite/interpreter.h"
#include "driver/graph/choices.h"
#include "driver/graph/emit.h"
#include "driver/graph/schedule_search.h"

namespace npusim::conformance {
namespace graph_fuzzing {
namespace {

namespace graph = driver::graph;

std::vector<std::string> all_bins() {
  std::vector<std::string> bins;
  for (const char* knob : {"bricks", "stripes", "slices", "prefetch", "fast-scratch"}) {
    bins.push_back(fmt::format("schedule/{}", knob));
  }
  for (const graph::Rewrite& fusion : graph::fusions()) bins.push_back("fusion/" + fusion.name);
  return bins;
}

driver::Model with_random_schedules(Trial& trial, const graph::Plan& plan) {
  std::vector<graph::SiteChoice> choices = graph::choose_schedules(plan, {});
  const graph::Arena arena = graph::allocate_arena(plan, choices);
  Random random = trial.choices.bulk();
  for (int site = 0; site < std::ssize(choices); ++site) {
    const std::vector<graph::SiteChoice> space = graph::schedule_space(plan, arena, site);
    choices[site] = space[random.between(0, std::ssize(space) - 1)];
    const driver::Schedule& schedule = choices[site].schedule;
    if (choices[site].bricks) trial.bins.insert("schedule/bricks");
    if (schedule.stripe_height > 0) trial.bins.insert("schedule/stripes");
    if (schedule.slice_depth > 0) trial.bins.insert("schedule/slices");
    if (schedule.prefetch) trial.bins.insert("schedule/prefetch");
  }
  if (arena.region_bytes[driver::kFastScratchRegion] > 0) {
    trial.bins.insert("schedule/fast-scratch");
  }
  return graph::emit_model(plan, choices);
}

std::optional<std::string> first_difference(Trial& trial, const driver::Model& model,
                                            MemoryMode mode, const std::vector<Array>& inputs,
                                            const std::vector<Array>& expected) {
  driver::Session session(model, trial.device, {.memory_mode = mode, .poison_scratch = true});
  const std::vector<Array> outputs = session.run(inputs);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (trial.recorder != nullptr) {
      const driver::Placement& place = *model.tensors[model.outputs[i]].placement;
      trial.recorder->expect(session.region_bases(0).at(place.region) + place.offset,
                             expected[i].bytes);
    }
    if (const auto mismatch = compare(expected[i], outputs[i])) {
      return fmt::format("output {}: {}", i, mismatch->summary());
    }
  }
  return std::nullopt;
}

std::optional<std::string> run(Trial& trial) {
  graph::CompileOptions options = {trial.device.config()};
  options.memory_mode = trial.choices.chance(30)
                            ? trial.choices.pick({MemoryMode::SramOnly, MemoryMode::SharedSram})
                            : default_memory_mode(options.npu);
  options.weight_buffer_bytes = trial.choices.pick({65536, 4096});
  options.fast_scratch_bytes = options.weight_buffer_bytes + trial.choices.pick({65536, 1024});
  const RandomModel source(trial.choices);
  const graph::Graph imported = graph::import_tflite(source.graph());
  std::istringstream listing(graph::to_string(imported));
  for (std::string line; std::getline(listing, line);) trial.steps.push_back(line);
  std::map<std::string, int> applied;
  graph::rewrite(imported, graph::fusions(), &applied);
  for (const auto& entry : applied) trial.bins.insert("fusion/" + entry.first);

  const std::vector<Array> expected = Interpreter(source.graph()).run(source.inputs());
  for (const std::string_view way : {"unfused", "fused", "fused, with random schedules"}) {
    options.fuse = way != "unfused";
    const driver::Model model =
        way.ends_with("schedules")
            ? with_random_schedules(trial, graph::make_plan(imported, options))
            : graph::compile(imported, options).model;
    if (const auto difference =
            first_difference(trial, model, *options.memory_mode, source.inputs(), expected)) {
      return fmt::format("{}: {}", way, *difference);
    }
  }
  return std::nullopt;
}

}  // namespace
}  // namespace graph_fuzzing

ProgramKind graph_programs() { return {"graphs", 1, graph_fuzzing::all_bins, graph_fuzzing::run}; }

}  // namespace npusim::conformance
