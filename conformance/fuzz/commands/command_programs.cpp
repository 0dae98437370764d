#include <fmt/format.h>
#include <npusim/driver/launch.h>

#include <algorithm>

#include "conformance/fuzz/commands/coverage.h"
#include "conformance/fuzz/commands/program.h"
#include "conformance/fuzz/program_kind.h"
#include "driver/codegen/ordered_stream.h"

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
std::set<FindingKind> evaluate_round(const CommandProgram& program, int round, ScalarNpu& npu) {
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

// Names the first wrong output of the first operation that has one.
std::string explain_difference(const CommandProgram& program, const ScalarNpu& expected,
                               const ScalarNpu& actual, int region) {
  for (std::size_t index = 0; index < program.steps().size(); ++index) {
    const auto* kernel = std::get_if<KernelStep>(&program.steps()[index]);
    if (kernel == nullptr) continue;
    const FeatureMap& map = kernel->op.ofm;
    for (int i = 0; i < map.shape.elements(); ++i) {
      const int y = i / map.shape.depth / map.shape.width;
      const int x = i / map.shape.depth % map.shape.width;
      const int c = i % map.shape.depth;
      if (expected.load(map, y, x, c) == actual.load(map, y, x, c)) continue;
      return fmt::format("the output of step {} ({}) at y={} x={} c={} is {}, expected {}",
                         index + 1, to_string(kernel->op.kind), y, x, c, actual.load(map, y, x, c),
                         expected.load(map, y, x, c));
    }
  }
  const auto [wanted, found] =
      std::ranges::mismatch(expected.region(region), actual.region(region));
  return fmt::format("byte {} of region {}, which is in no OFM, is {:#04x}, expected {:#04x}",
                     wanted - expected.region(region).begin(), region, *found, *wanted);
}

std::optional<std::string> check_findings(Trial& trial, const std::set<FindingKind>& owed) {
  std::set<FindingKind> reported;
  for (const Finding& finding : trial.sanitizer.take_findings()) {
    if (!owed.contains(finding.kind)) return finding.message();
    reported.insert(finding.kind);
  }
  for (const FindingKind kind : owed) {
    if (!reported.contains(kind))
      return fmt::format("the sanitizer misses a case of {}", to_string(kind));
    trial.bins.insert(fmt::format("findings/{}", to_string(kind)));
  }
  return std::nullopt;
}

std::optional<std::string> run_round(Trial& trial, const CommandProgram& program, int round,
                                     std::span<const std::uint32_t> words,
                                     const driver::Launch& launch) {
  Memory& memory = trial.device.memory();
  ScalarNpu expected = program.image(round);
  for (int region = 0; region < kRegionCount; ++region) {
    if (launch.region_bases[region] != 0)
      memory.write(launch.region_bases[region], expected.region(region));
  }
  const std::set<FindingKind> owed = evaluate_round(program, round, expected);
  driver::run_stream(trial.device, words, launch);

  // All bytes are compared, so a write that strays into a gap or a brick's padding shows too.
  ScalarNpu actual = expected;
  std::optional<int> wrong;
  for (int region = 0; region < kRegionCount; ++region) {
    const std::uint64_t base = launch.region_bases[region];
    if (base == 0) continue;
    memory.read(base, actual.region(region));
    if (trial.recorder != nullptr) trial.recorder->expect(base, expected.region(region));
    if (actual.region(region) != expected.region(region)) wrong = region;
  }
  const std::optional<std::string> findings = check_findings(trial, owed);
  return wrong ? explain_difference(program, expected, actual, *wrong) : findings;
}

std::optional<std::string> run_command_program(Trial& trial) {
  Choices& choices = trial.choices;
  const int rounds = choices.chance(30) ? kCommandRounds : 1;
  CommandProgram program(trial.device.config(), choices);
  while (choices.next_step(5)) {
    (choices.chance(12) ? add_random_dma : add_random_kernel)(program, choices);
  }
  for (const CommandStep& step : program.steps()) {
    cover_step(program.config(), step, trial.bins);
    trial.steps.push_back(describe_step(step));
  }

  const std::vector<std::uint32_t> words = encode_program(program);
  driver::Launch launch = {.memory_mode = program.memory_mode()};
  for (int region = 0; region < kRegionCount; ++region) {
    const std::size_t bytes = program.state().region(region).size();
    if (bytes == 0) continue;
    launch.region_bases[region] =
        trial.device.memory().map(fmt::format("region {}", region), bytes);
  }
  for (int round = 0; round < rounds; ++round) {
    if (const std::optional<std::string> failure =
            run_round(trial, program, round, words, launch)) {
      return round == 0 ? *failure : "on the second inputs, " + *failure;
    }
  }
  return std::nullopt;
}

}  // namespace

ProgramKind command_programs() { return {"commands", 6, command_bins, run_command_program}; }

}  // namespace npusim::conformance
