// Random graphs through the compiler: unfused, fused, and fused with random schedules.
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

struct Program {
  graph::Graph graph;
  std::vector<Array> inputs;
  std::vector<Array> expected;
};

Program imported_model(Choices& choices) {
  const RandomModel source(choices);
  return {graph::import_tflite(source.graph()), source.inputs(),
          Interpreter(source.graph()).run(source.inputs())};
}

// The int32 product of two cast matrices, which no source model can hold.
Program product_of_casts(Choices& choices) {
  const std::int64_t rows = choices.between(1, 9);
  const std::int64_t depth = choices.between(1, 40);
  const std::int64_t columns = choices.between(1, 20);
  Random random = choices.bulk();
  Program program;
  driver::Call product = {.kind = driver::CallKind::Matmul};
  std::vector<graph::NodeId> operands;
  for (const Shape& shape : {Shape{rows, depth}, Shape{depth, columns}}) {
    Array& input = program.inputs.emplace_back(Array::zeros(DataType::Int8, shape));
    for (std::int64_t i = 0; i < input.size(); ++i) input.set_integer(i, random.between(-128, 127));
    product.inputs.push_back({1, static_cast<int>(choices.between(-128, 127))});
    const graph::NodeId narrow = program.graph.add_input(input.type, shape, product.inputs.back());
    const driver::Call cast = {.kind = driver::CallKind::Cast};
    operands.push_back(program.graph.add_call(cast, {narrow}, DataType::Int32, shape));
  }
  Array& sums = program.expected.emplace_back(Array::zeros(DataType::Int32, {rows, columns}));
  program.graph.add_output(program.graph.add_call(product, operands, sums.type, sums.shape));

  const auto real = [&](int operand, std::int64_t index) {
    return program.inputs[operand].integer(index) - product.inputs[operand].zero_point;
  };
  for (std::int64_t i = 0; i < sums.size(); ++i) {
    std::int64_t sum = 0;
    for (std::int64_t k = 0; k < depth; ++k) {
      sum += real(0, i / columns * depth + k) * real(1, k * columns + i % columns);
    }
    sums.set_integer(i, sum);
  }
  return program;
}

std::optional<std::string> run(Trial& trial) {
  graph::CompileOptions options = {trial.device.config()};
  options.memory_mode = trial.choices.chance(30)
                            ? trial.choices.pick({MemoryMode::SramOnly, MemoryMode::SharedSram})
                            : default_memory_mode(options.npu);
  options.weight_buffer_bytes = trial.choices.pick({65536, 4096});
  options.fast_scratch_bytes = options.weight_buffer_bytes + trial.choices.pick({65536, 1024});
  const auto [source, inputs, expected] =
      trial.choices.chance(4) ? product_of_casts(trial.choices) : imported_model(trial.choices);
  std::istringstream listing(graph::to_string(source));
  for (std::string line; std::getline(listing, line);) trial.steps.push_back(line);
  std::map<std::string, int> applied;
  graph::rewrite(source, graph::fusions(), &applied);
  for (const auto& entry : applied) trial.bins.insert("fusion/" + entry.first);

  for (const std::string_view way : {"unfused", "fused", "fused, with random schedules"}) {
    options.fuse = way != "unfused";
    const driver::Model model =
        way.ends_with("schedules") ? with_random_schedules(trial, graph::make_plan(source, options))
                                   : graph::compile(source, options).model;
    if (const auto difference =
            first_difference(trial, model, *options.memory_mode, inputs, expected)) {
      return fmt::format("{}: {}", way, *difference);
    }
  }
  return std::nullopt;
}

}  // namespace
}  // namespace graph_fuzzing

ProgramKind graph_programs() { return {"graphs", 1, graph_fuzzing::all_bins, graph_fuzzing::run}; }

}  // namespace npusim::conformance
