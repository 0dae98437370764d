#include "conformance/fuzz/commands/rounds.h"

#include <fmt/format.h>
#include <npusim/driver/launch.h>

#include <algorithm>

namespace npusim::conformance {
namespace {

// Names the first wrong output of the first operation that has one.
std::string explain_difference(const FinishedProgram& program, const ScalarMemory& expected,
                               const ScalarMemory& actual, int region) {
  for (const auto& [step, name, map] : program.outputs) {
    for (int i = 0; i < map.shape.elements(); ++i) {
      const int y = i / map.shape.depth / map.shape.width;
      const int x = i / map.shape.depth % map.shape.width;
      const int c = i % map.shape.depth;
      if (expected.load(map, y, x, c) == actual.load(map, y, x, c)) continue;
      return fmt::format("the output of step {} ({}) at y={} x={} c={} is {}, expected {}", step,
                         name, y, x, c, actual.load(map, y, x, c), expected.load(map, y, x, c));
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

std::optional<std::string> run_round(Trial& trial, const FinishedProgram& program, int round,
                                     const driver::Launch& launch) {
  Memory& memory = trial.device.memory();
  ScalarMemory expected = program.memory.image(round);
  for (int region = 0; region < kRegionCount; ++region) {
    if (launch.region_bases[region] != 0)
      memory.write(launch.region_bases[region], expected.region(region));
  }
  const std::set<FindingKind> owed = program.evaluate(round, expected);
  driver::run_stream(trial.device, program.words, launch);

  // All bytes are compared, so a write that strays into a gap or a brick's padding shows too.
  ScalarMemory actual = expected;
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

}  // namespace

std::optional<std::string> run_rounds(Trial& trial, const FinishedProgram& program, int rounds) {
  driver::Launch launch = {.memory_mode = program.memory.memory_mode()};
  for (int region = 0; region < kRegionCount; ++region) {
    const std::size_t bytes = program.memory.image(0).region(region).size();
    if (bytes == 0) continue;
    launch.region_bases[region] =
        trial.device.memory().map(fmt::format("region {}", region), bytes);
  }
  for (int round = 0; round < rounds; ++round) {
    if (const std::optional<std::string> failure = run_round(trial, program, round, launch)) {
      return round == 0 ? *failure : "on the second inputs, " + *failure;
    }
  }
  return std::nullopt;
}

}  // namespace npusim::conformance
