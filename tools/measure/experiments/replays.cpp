#include <fmt/format.h>
#include <npusim/traces/replay.h>

#include <exception>

#include "conformance/run/runner.h"
#include "tools/measure/experiments/experiments.h"

namespace npusim::experiments {
namespace {

// Returns the number of operations. Throws if anything differs.
std::uint64_t round_trip(const Subject& subject, const std::filesystem::path& scratch) {
  for (const char* mode : {"fast", "timed"}) {
    conformance::Runner runner(
        subject.model,
        {.device = {.mode = conformance::mode_from_name(mode)}, .record = scratch / mode});
    runner.run(subject.inputs);
    runner.finish();
  }
  const traces::TraceDiff diff = traces::diff(scratch / "fast", scratch / "timed");
  if (!diff.equal()) {
    throw Error("the modes' traces differ: " +
                (diff.difference ? diff.difference : diff.input_difference)->message);
  }
  // The two traces are equal, so replaying each in the other mode covers all four pairs.
  for (const auto& [trace, mode] : {std::pair{"fast", "timed"}, std::pair{"timed", "fast"}}) {
    const std::unique_ptr<Device> device =
        conformance::DeviceChoice({.mode = conformance::mode_from_name(mode)})
            .make(subject.model->config);
    const traces::ReplayResult result = traces::replay(scratch / trace, *device);
    if (result.difference)
      throw Error(fmt::format("in {} mode: {}", mode, result.difference->message));
    if (result.operations != diff.operations) throw Error("the replay skipped operations");
  }
  return diff.operations;
}

}  // namespace

bool record_and_replay(std::span<const std::string> files, const std::filesystem::path& scratch) {
  std::size_t failed = 0;
  std::uint64_t operations = 0;
  for (const std::string& file : files) {
    try {
      operations += round_trip(Subject(file), scratch);
    } catch (const std::exception& error) {
      fmt::print("FAIL {}: {}\n", file, error.what());
      ++failed;
    }
  }
  fmt::print("{} of {} files record and replay in both modes ({} operations)\n",
             files.size() - failed, files.size(), operations);
  return failed == 0;
}

}  // namespace npusim::experiments
