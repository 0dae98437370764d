#include "conformance/fuzz/commands/coverage.h"
#include "conformance/fuzz/commands/program.h"
#include "conformance/fuzz/commands/rounds.h"
#include "driver/codegen/ordered_stream.h"
#include "model/u55/family.h"

namespace npusim::conformance {
namespace {

// Waits only where it must, with the largest safe BLOCKDEP: the timed device overlaps all it can.
std::vector<std::uint32_t> encode_program(const CommandProgram& program) {
  driver::OrderedStream stream(program.config());
  for (const CommandStep& step : program.steps()) {
    if (const auto* kernel = std::get_if<KernelStep>(&step)) {
      stream.add(kernel->op);
    } else {
      stream.add(std::get<DmaOperation>(step));
    }
  }
  stream.stop();
  return stream.words();
}

// Returns the findings that the sanitizer owes.
std::set<FindingKind> evaluate_round(const CommandProgram& program, int round,
                                     ScalarMemory& memory) {
  ScalarNpu npu(program.config(), memory);
  std::set<FindingKind> owed;
  for (const CommandStep& step : program.steps()) {
    if (const auto* kernel = std::get_if<KernelStep>(&step)) {
      const ScalarNpu::Sums sums = npu.sums(kernel->op, kernel->weights.at(round));
      if (sums.undefined) {
        owed.insert(is_elementwise(kernel->op.kind) ? FindingKind::ShiftOutOfRange
                                                    : FindingKind::AccumulatorOverflow);
      }
      npu.finish(kernel->op, sums);
    } else {
      npu.copy(std::get<DmaOperation>(step));
    }
  }
  return owed;
}

std::optional<std::string> run_command_program(Trial& trial) {
  Choices& choices = trial.choices;
  const int rounds = choices.chance(30) ? kCommandRounds : 1;
  CommandProgram program(trial.device.config(), choices);
  while (choices.next_step(5)) {
    (choices.chance(12) ? add_random_dma : add_random_kernel)(program, choices);
  }
  FinishedProgram finished = {.memory = program, .words = encode_program(program)};
  for (const CommandStep& step : program.steps()) {
    cover_step(program.config(), step, trial.bins);
    trial.steps.push_back(describe_step(step));
    if (const auto* kernel = std::get_if<KernelStep>(&step)) {
      finished.outputs.push_back({trial.steps.size(), to_string(kernel->op.kind), kernel->op.ofm});
    }
  }
  program.npu().corners().add_bins("", trial.bins);
  finished.evaluate = [&](int round, ScalarMemory& memory) {
    return evaluate_round(program, round, memory);
  };
  return run_rounds(trial, finished, rounds);
}

}  // namespace

ProgramKind command_programs() {
  return {"commands", 6, command_bins, run_command_program,
          [](const NpuConfig& config) { return &family_of(config) == &npusim::u55::family(); }};
}

}  // namespace npusim::conformance
