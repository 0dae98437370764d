#include "conformance/fuzz/fuzzer.h"

#include <fmt/format.h>

#include <exception>

#include "conformance/fuzz/shrink.h"

namespace npusim::conformance {
namespace {

struct SeededProgram {
  std::uint64_t seed = 0;
  const ProgramFamily* family = nullptr;
  NpuConfig config;
  std::uint64_t choice_seed = 0;
};

struct TrialOutcome {
  std::optional<std::string> failure;
  ChoiceRecord record;
  std::set<std::string> bins;
  std::vector<std::string> steps;
};

std::vector<const ProgramFamily*> chosen_families(const FuzzOptions& options) {
  std::vector<const ProgramFamily*> chosen;
  std::vector<std::string_view> names;
  for (const ProgramFamily& family : options.families) {
    names.push_back(family.name);
    if (options.family.empty() || options.family == family.name) chosen.push_back(&family);
  }
  if (chosen.empty()) {
    throw Error(fmt::format("unknown program family '{}'; use one of {}", options.family,
                            fmt::join(names, ", ")));
  }
  return chosen;
}

// Naming the family or the NPU that a seed would pick anyway gives the same program.
SeededProgram program_of_seed(std::uint64_t seed, const std::vector<const ProgramFamily*>& families,
                              const std::optional<NpuConfig>& npu) {
  Random random(Random(seed).next());
  SeededProgram program = {.seed = seed, .choice_seed = random.next()};
  const std::span<const NpuConfig> configs = NpuConfig::all();
  program.config = npu.value_or(configs[random.next() % configs.size()]);
  int shares = 0;
  for (const ProgramFamily* family : families) {
    shares += family->share;
    if (random.between(1, shares) <= family->share) program.family = family;
  }
  return program;
}

TrialOutcome run_trial(const SeededProgram& program, Choices choices, const FuzzDevice& maker,
                       const std::filesystem::path& trace = {}) {
  const std::unique_ptr<Device> device = maker.make(program.config);
  Sanitizer sanitizer(*device);
  std::optional<traces::Recorder> recorder;
  if (!trace.empty()) recorder.emplace(*device, trace, traces::RecorderOptions{.results = false});

  Trial trial = {choices, *device, sanitizer, recorder ? &*recorder : nullptr};
  std::optional<std::string> failure;
  try {
    failure = program.family->run(trial);
  } catch (const std::exception& error) {
    failure = error.what();
  }
  if (!sanitizer.findings().empty()) {
    failure = (failure ? *failure + "; and " : "") + sanitizer.findings().front().message();
  }
  if (recorder) recorder->finish();
  return {std::move(failure), choices.record(), std::move(trial.bins), std::move(trial.steps)};
}

FuzzFailure report_failure(const SeededProgram& program, const FuzzDevice& device,
                           const TrialOutcome& first, const FuzzOptions& options) {
  const auto fails = [&](const ChoiceRecord& record) -> std::optional<ChoiceRecord> {
    TrialOutcome outcome = run_trial(program, Choices(record), device);
    return outcome.failure ? std::optional(std::move(outcome.record)) : std::nullopt;
  };
  const ChoiceRecord record = shrink(first.record, fails, options.shrink_runs);
  const std::filesystem::path trace =
      options.trace_directory.empty()
          ? std::filesystem::path()
          : options.trace_directory / fmt::format("fuzz-{}.trace", program.seed);
  const TrialOutcome shrunk = run_trial(program, Choices(record), device, trace);
  const TrialOutcome& shown = shrunk.failure ? shrunk : first;
  return {.seed = program.seed,
          .family = std::string(program.family->name),
          .npu = program.config.name(),
          .device = device.name,
          .message = *shown.failure + (shrunk.failure ? "" : " (a second run passed)"),
          .steps = shown.steps,
          .trace = trace.string(),
          .command = fmt::format("npusim fuzz --seed {} --count 1 --family {} --npu {}{}{}",
                                 program.seed, program.family->name, program.config.name(),
                                 options.repeat_flags.empty() ? "" : " ", options.repeat_flags)};
}

bool is_for_another_npu(std::string_view bin, const std::optional<NpuConfig>& npu) {
  const std::size_t at = bin.find("npu=");
  return npu && at != std::string_view::npos && !npu->name().starts_with(bin.substr(at + 4));
}

}  // namespace

FuzzResult fuzz(const FuzzOptions& options) {
  if (options.devices.empty()) throw Error("the fuzzer needs a device");
  const std::vector<const ProgramFamily*> families = chosen_families(options);
  FuzzResult result;
  for (const ProgramFamily* family : families) {
    for (const std::string& bin : family->bins()) {
      if (is_for_another_npu(bin, options.npu)) continue;
      result.coverage[fmt::format("{}/{}", family->name, bin)] = 0;
    }
  }

  while (result.programs < options.count && std::ssize(result.failures) < options.max_failures) {
    const SeededProgram program =
        program_of_seed(options.seed + result.programs, families, options.npu);
    TrialOutcome outcome;
    for (const FuzzDevice& device : options.devices) {
      outcome = run_trial(program, Choices(program.choice_seed), device);
      if (!outcome.failure) continue;
      result.failures.push_back(report_failure(program, device, outcome, options));
      break;
    }
    for (const std::string& bin : outcome.bins) {
      const auto known = result.coverage.find(fmt::format("{}/{}", program.family->name, bin));
      if (known != result.coverage.end()) ++known->second;
    }
    ++result.programs_by_family[std::string(program.family->name)];
    ++result.programs;
    if (options.progress && !options.progress(result.programs)) break;
  }
  return result;
}

}  // namespace npusim::conformance
