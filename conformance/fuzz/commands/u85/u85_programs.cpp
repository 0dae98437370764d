// Whole U85 programs: operations, chains and DMAs, inside conditions and loops.
#include <npusim/model/stream.h>

#include "conformance/fuzz/commands/rounds.h"
#include "conformance/fuzz/commands/u85/coverage.h"
#include "conformance/fuzz/commands/u85/program.h"
#include "model/core/hazards.h"

namespace npusim::conformance {
namespace u85 {
namespace {

void add_chain(Program& program, Choices& choices) {
  Group group;
  Operation last = choices.chance(50) ? add_accumulating(program, choices, group, Storage::Chain)
                                      : add_elementwise(program, choices, group, Storage::Chain);
  for (int left = choices.number(1, 3); left > 0; --left) {
    last =
        add_elementwise(program, choices, group, left > 1 ? Storage::Chain : Storage::Memory, last);
  }
}

void add_work(Program& program, Choices& choices) {
  Group group;
  const int draw = choices.number(0, 99);
  if (draw < 30) {
    add_elementwise(program, choices, group, Storage::Memory);
  } else if (draw < 70) {
    add_accumulating(program, choices, group, Storage::Memory);
  } else if (draw < 80) {
    add_transfer(program, choices);
  } else if (draw < 88) {
    add_resize(program, choices);
  } else {
    add_chain(program, choices);
  }
}

// One int32 in bytes that no other step writes.
PlacedMap new_variable(Program& program, Random& random, int low, int high) {
  const Allotment place = program.allot_privately(4);
  for (int round = 0; round < kCommandRounds; ++round) {
    const std::array<std::uint8_t, 4> bytes = {
        static_cast<std::uint8_t>(random.between(low, high))};
    program.preload(place, round, bytes);
  }
  return {FeatureMap::dense(place.region, place.offset, DataType::Int32, {}), place};
}

// result = variable (kind) scalar
void add_arithmetic(Program& program, Kind kind, const PlacedMap& result, const PlacedMap& variable,
                    int scalar) {
  const Shape3& micro = program.hardware().micro_blocks.back();
  const Operation op = {
      .kind = kind,
      .ifm = {.map = variable.map},
      .ifm2 = {.map = {.type = DataType::Int32}, .storage = Storage::None, .scalar = scalar},
      .ofm = {.map = result.map},
      .micro_block = micro,
      .block = micro,
      .clamps = false,
      .accesses = {{variable.place}, {result.place}}};
  program.add(op, program.npu().results(op));
}

void add_condition(Program& program, Choices& choices) {
  Random random = choices.bulk();
  const PlacedMap variable = new_variable(program, random, 0, 255);
  add_arithmetic(program, Kind::Add, new_variable(program, random, 0, 0), variable, 0);
  std::size_t branch = program.add(Branch{.conditional = true});
  add_work(program, choices);
  if (choices.chance(50)) {
    const std::size_t to_end = program.add(Branch{});
    program.land(branch);
    add_work(program, choices);
    branch = to_end;
  }
  program.land(branch);
}

void add_loop(Program& program, Choices& choices) {
  Random random = choices.bulk();
  const PlacedMap counter = new_variable(program, random, 1, 3);
  const std::size_t head = program.steps().size();
  for (int left = choices.number(1, 2); left > 0; --left) add_work(program, choices);
  add_arithmetic(program, Kind::Sub, counter, counter, 1);
  add_arithmetic(program, Kind::Gt, new_variable(program, random, 0, 0), counter, 0);
  program.add(Branch{.conditional = true, .target = head});
}

// Gives each operation the largest BLOCKDEP that the sanitizer's rules allow, so that a timed
// device that overlaps more than they say reads stale bytes.
std::vector<std::uint32_t> tightest_stream(const NpuConfig& config,
                                           const std::vector<Step>& steps) {
  std::vector<int> safe;
  std::optional<KernelOperation> previous;
  for (Command& command : decode_stream(config, encode_steps(steps))) {
    auto* op = std::get_if<KernelOperation>(&command);
    if (op == nullptr) continue;
    // The rules compare addresses, so the regions must lie apart.
    for (FeatureMap* map : {&op->ifm, &op->ifm2, &op->ofm}) {
      map->region.base = static_cast<std::uint64_t>(map->region.index + 1) << 40;
    }
    safe.push_back(previous ? max_block_dependency(config, *previous, *op) : 0);
    previous = *op;
  }
  return encode_steps(steps, safe);
}

std::optional<std::string> run_program(Trial& trial) {
  Choices& choices = trial.choices;
  const NpuConfig& config = trial.device.config();
  const int rounds = choices.chance(30) ? kCommandRounds : 1;
  Program program(config, choices);
  while (choices.next_step(5)) {
    const int draw = choices.number(0, 99);
    (draw < 92 ? add_work : (draw < 96 ? add_condition : add_loop))(program, choices);
  }

  FinishedProgram finished = {.memory = program, .words = tightest_stream(config, program.steps())};
  for (const Step& step : program.steps()) {
    trial.steps.push_back(describe(step));
    const auto* op = std::get_if<Operation>(&step);
    if (op == nullptr || op->ofm.storage != Storage::Memory) continue;
    finished.outputs.push_back({trial.steps.size(), facts(op->kind).name, op->ofm.map});
  }
  finished.evaluate = [&](int round, ScalarMemory& memory) {
    ScalarU85 npu(memory, round);
    npu.run(program.steps());
    if (round == 0) cover_steps(config, program.steps(), npu, trial.bins);
    return std::set<FindingKind>();
  };
  return run_rounds(trial, finished, rounds);
}

}  // namespace
}  // namespace u85

ProgramKind u85_command_programs() {
  return {"commands", 6, u85::all_bins, u85::run_program,
          [](const NpuConfig& config) { return config.product == Product::U85; }};
}

}  // namespace npusim::conformance
