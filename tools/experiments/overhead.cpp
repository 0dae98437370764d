#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>

#include "tools/experiments/experiments.h"
#include "tools/run/runner.h"

namespace npusim::experiments {
namespace {

constexpr double kMostOverhead = 3;
constexpr int kTimingRounds = 7;

template <typename Work>
double seconds_of(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

struct RunCost {
  double first = 1e9;     // from loading the file to the finished trace, with one inference
  double repeated = 1e9;  // each further inference
};

void time_run(const Subject& subject, const cli::RunnerOptions& options, RunCost& best) {
  const double first = seconds_of([&] {
    cli::Runner runner(std::make_shared<driver::Model>(driver::load_model(subject.path)), options);
    runner.run(subject.inputs);
    runner.finish();
  });
  cli::Runner runner(subject.model, options);
  const double warm_up = seconds_of([&] { runner.run(subject.inputs); });
  // Enough repeats for the recorder to compress and write in between.
  const int repeats = static_cast<int>(std::clamp(0.02 / warm_up, 1.0, 200.0));
  const double repeated = seconds_of([&] {
    for (int i = 0; i < repeats; ++i) runner.run(subject.inputs);
  });
  best = {std::min(best.first, first), std::min(best.repeated, repeated / repeats)};
}

}  // namespace

bool measure_overhead(std::span<const std::string> files, const std::filesystem::path& scratch) {
  fmt::print("{:6}{:>10}{:>10}{:>8}{:>13}{:>10}{:>8}\n", "mode", "first ms", "sanitize", "record",
             "repeated ms", "sanitize", "record");
  double worst = 0;
  for (const std::string& file : files) {
    const Subject subject(file);
    for (const char* mode : {"fast", "timed"}) {
      const cli::DeviceOptions device = {.mode = mode};
      std::array<RunCost, 3> costs;
      for (int round = 0; round < kTimingRounds; ++round) {
        time_run(subject, {.device = device}, costs[0]);
        time_run(subject, {.device = device, .sanitize = true}, costs[1]);
        time_run(subject, {.device = device, .record = scratch / "run.trace"}, costs[2]);
      }
      const auto& [plain, sanitized, recorded] = costs;
      const std::array ratios = {sanitized.first / plain.first, recorded.first / plain.first,
                                 sanitized.repeated / plain.repeated,
                                 recorded.repeated / plain.repeated};
      worst = std::max(worst, std::ranges::max(ratios));
      fmt::print("{:6}{:10.3f}{:9.2f}x{:7.2f}x{:13.3f}{:9.2f}x{:7.2f}x  {}\n", mode,
                 1e3 * plain.first, ratios[0], ratios[1], 1e3 * plain.repeated, ratios[2],
                 ratios[3], file);
    }
  }
  fmt::print("the largest ratio is {:.2f}; the aim is at most {}\n", worst, kMostOverhead);
  return worst <= kMostOverhead;
}

}  // namespace npusim::experiments
