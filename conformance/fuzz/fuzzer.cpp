#include "conformance/fuzz/fuzzer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <exception>

#include "conformance/bench/bench.h"
#include "conformance/fuzz/repeat_command.h"
#include "conformance/fuzz/shrink.h"

namespace npusim::conformance {
namespace {

struct SeededProgram {
  std::uint64_t seed = 0;
  const ProgramKind* kind = nullptr;
  NpuConfig config;
  std::uint64_t choice_seed = 0;
};

struct TrialOutcome {
  std::optional<std::string> failure;
  ChoiceRecord record;
  std::set<std::string> bins;
  std::vector<std::string> steps;
};

std::vector<const ProgramKind*> chosen_kinds(const FuzzPlan& plan) {
  std::vector<const ProgramKind*> chosen;
  std::vector<std::string_view> names;
  for (const ProgramKind& kind : program_kinds()) {
    if (std::ranges::count(names, kind.name) == 0) names.push_back(kind.name);
    if (plan.kind.empty() || plan.kind == kind.name) chosen.push_back(&kind);
  }
  if (chosen.empty()) {
    throw Error(fmt::format("unknown program family '{}'; use one of {}", plan.kind,
                            fmt::join(names, ", ")));
  }
  return chosen;
}

// Those that the plan allows, and that one of the kinds has programs for.
std::vector<NpuConfig> chosen_configs(const FuzzPlan& plan,
                                      const std::vector<const ProgramKind*>& kinds) {
  std::vector<NpuConfig> chosen;
  for (const NpuConfig& config : plan.npu ? std::span(&*plan.npu, 1) : NpuConfig::all()) {
    if (std::ranges::any_of(kinds, [&](const ProgramKind* kind) { return kind->suits(config); })) {
      chosen.push_back(config);
    }
  }
  if (chosen.empty())
    throw Error(fmt::format("there are no such programs for {}", plan.npu->name()));
  return chosen;
}

// Naming the kind or the NPU that a seed would pick anyway gives the same program.
SeededProgram program_of_seed(std::uint64_t seed, const std::vector<const ProgramKind*>& kinds,
                              const std::vector<NpuConfig>& configs) {
  Random random(Random(seed).next());
  SeededProgram program = {.seed = seed, .choice_seed = random.next()};
  program.config = configs[random.next() % configs.size()];
  int shares = 0;
  for (const ProgramKind* kind : kinds) {
    if (!kind->suits(program.config)) continue;
    shares += kind->share;
    if (random.between(1, shares) <= kind->share) program.kind = kind;
  }
  return program;
}

TrialOutcome run_trial(const SeededProgram& program, Choices choices, const DeviceMaker& maker,
                       const std::filesystem::path& trace = {}) {
  Bench bench(maker.make(program.config),
              {.sanitize = true, .record = trace, .recorder = {.results = false}});
  Sanitizer& sanitizer = *bench.sanitizer();
  Trial trial = {choices, bench.device(), sanitizer, bench.recorder()};
  std::optional<std::string> failure;
  try {
    failure = program.kind->run(trial);
  } catch (const std::exception& error) {
    failure = error.what();
  }
  if (!sanitizer.findings().empty()) {
    failure = (failure ? *failure + "; and " : "") + sanitizer.findings().front().message();
  }
  bench.finish();
  return {std::move(failure), choices.record(), std::move(trial.bins), std::move(trial.steps)};
}

FuzzFailure report_failure(const SeededProgram& program, const DeviceMaker& device,
                           const TrialOutcome& first, const FuzzPlan& plan) {
  const auto fails = [&](const ChoiceRecord& record) -> std::optional<ChoiceRecord> {
    TrialOutcome outcome = run_trial(program, Choices(record), device);
    return outcome.failure ? std::optional(std::move(outcome.record)) : std::nullopt;
  };
  const ChoiceRecord record = shrink(first.record, fails, plan.shrink_runs);
  const std::filesystem::path trace =
      plan.trace_directory.empty()
          ? std::filesystem::path()
          : plan.trace_directory / fmt::format("fuzz-{}.trace", program.seed);
  const TrialOutcome shrunk = run_trial(program, Choices(record), device, trace);
  const TrialOutcome& shown = shrunk.failure ? shrunk : first;
  return {.seed = program.seed,
          .family = std::string(program.kind->name),
          .npu = program.config.name(),
          .device = device.name,
          .message = *shown.failure + (shrunk.failure ? "" : " (a second run passed)"),
          .steps = shown.steps,
          .trace = trace.string(),
          .command =
              repeat_command(program.seed, program.kind->name, program.config, plan.repeat_flags)};
}

// A bin that ends in "npu=" and the start of a name is for those NPUs alone.
bool can_be_hit(const ProgramKind& kind, std::string_view bin,
                const std::vector<NpuConfig>& configs) {
  const std::size_t at = bin.find("npu=");
  return std::ranges::any_of(configs, [&](const NpuConfig& config) {
    return kind.suits(config) &&
           (at == std::string_view::npos || config.name().starts_with(bin.substr(at + 4)));
  });
}

}  // namespace

FuzzResult run_programs(const FuzzPlan& plan) {
  if (plan.devices.empty()) throw Error("the fuzzer needs a device");
  const std::vector<const ProgramKind*> kinds = chosen_kinds(plan);
  const std::vector<NpuConfig> configs = chosen_configs(plan, kinds);
  FuzzResult result;
  for (const ProgramKind* kind : kinds) {
    for (const std::string& bin : kind->bins()) {
      if (!can_be_hit(*kind, bin, configs)) continue;
      result.coverage[fmt::format("{}/{}", kind->name, bin)] = 0;
    }
  }

  while (result.seeds.size() < plan.count && std::ssize(result.failures) < plan.max_failures) {
    const SeededProgram program = program_of_seed(plan.seed + result.seeds.size(), kinds, configs);
    TrialOutcome outcome;
    for (const DeviceMaker& device : plan.devices) {
      outcome = run_trial(program, Choices(program.choice_seed), device);
      if (!outcome.failure) continue;
      result.failures.push_back(report_failure(program, device, outcome, plan));
      break;
    }
    for (const std::string& bin : outcome.bins) {
      const auto known = result.coverage.find(fmt::format("{}/{}", program.kind->name, bin));
      if (known != result.coverage.end()) ++known->second;
    }
    ++result.programs_by_family[std::string(program.kind->name)];
    result.seeds.push_back(program.seed);
    if (plan.progress) {
      plan.progress(std::ssize(result.seeds),
                    static_cast<std::int64_t>(std::min<std::uint64_t>(plan.count, INT64_MAX)));
    }
  }
  result.stopped_early = result.seeds.size() < plan.count;
  return result;
}

}  // namespace npusim::conformance
