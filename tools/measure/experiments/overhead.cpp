#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "conformance/run/runner.h"
#include "tools/measure/experiments/experiments.h"

namespace npusim::experiments {
namespace {

constexpr double kMostOverhead = 3;
constexpr int kTimingRounds = 5;

// Processor time, which other work on the machine disturbs less than the clock's.
struct RunCost {
  double command = 1e9;   // `npusim run` with one inference, as a process
  double repeated = 1e9;  // each further inference
};

double command_seconds(const Subject& subject, const conformance::RunOptions& options) {
  std::vector<std::string> words = {NPUSIM_PROGRAM, "run", subject.path, "--mode",
                                    std::string(to_string(options.device.mode))};
  if (options.sanitize) words.emplace_back("--sanitize");
  if (!options.record.empty()) words.insert(words.end(), {"--record", options.record});
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });

  const pid_t child = fork();
  if (child == 0) {
    const int null = open("/dev/null", O_WRONLY);
    dup2(null, STDOUT_FILENO);
    dup2(null, STDERR_FILENO);
    execv(argv[0], argv.data());
    _exit(EXIT_FAILURE);
  }
  int status = 0;
  rusage usage = {};
  if (child < 0 || wait4(child, &status, 0, &usage) != child || status != 0) {
    throw Error(fmt::format("'{}' failed", fmt::join(words, " ")));
  }
  return static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
         1e-6 * static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
}

double repeat_seconds(const Subject& subject, const conformance::RunOptions& options) {
  conformance::Runner runner(subject.model, options);
  runner.run(subject.inputs);
  // Long enough for the recorder to compress and write in between.
  const std::clock_t start = std::clock();
  int repeats = 0;
  do {
    for (const int batch_end = 2 * repeats + 1; repeats < batch_end; ++repeats)
      runner.run(subject.inputs);
  } while (std::clock() - start < CLOCKS_PER_SEC / 100);
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / repeats;
}

void time_run(const Subject& subject, const conformance::RunOptions& options, RunCost& best) {
  best = {std::min(best.command, command_seconds(subject, options)),
          std::min(best.repeated, repeat_seconds(subject, options))};
}

}  // namespace

bool measure_overhead(std::span<const std::string> files, const std::filesystem::path& scratch) {
  fmt::print("{:6}{:>10}{:>10}{:>8}{:>13}{:>10}{:>8}\n", "mode", "run ms", "sanitize", "record",
             "repeated ms", "sanitize", "record");
  double worst = 0;
  for (const std::string& file : files) {
    const Subject subject(file);
    for (const char* mode : {"fast", "timed"}) {
      const conformance::DeviceOptions device = {.mode = conformance::mode_from_name(mode)};
      std::array<RunCost, 3> costs;
      for (int round = 0; round < kTimingRounds; ++round) {
        time_run(subject, {.device = device}, costs[0]);
        time_run(subject, {.device = device, .sanitize = true}, costs[1]);
        time_run(subject, {.device = device, .record = scratch / "run.trace"}, costs[2]);
      }
      const auto& [plain, sanitized, recorded] = costs;
      const std::array ratios = {
          sanitized.command / plain.command, recorded.command / plain.command,
          sanitized.repeated / plain.repeated, recorded.repeated / plain.repeated};
      worst = std::max(worst, std::ranges::max(ratios));
      fmt::print("{:6}{:10.3f}{:9.2f}x{:7.2f}x{:13.3f}{:9.2f}x{:7.2f}x  {}\n", mode,
                 1e3 * plain.command, ratios[0], ratios[1], 1e3 * plain.repeated, ratios[2],
                 ratios[3], file);
    }
  }
  fmt::print("the largest ratio is {:.2f}; the aim is at most {}\n", worst, kMostOverhead);
  return worst <= kMostOverhead;
}

}  // namespace npusim::experiments
