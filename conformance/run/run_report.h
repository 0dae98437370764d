#pragma once

#include <npusim/conformance/run.h>

#include <map>

#include "conformance/run/runner.h"

namespace npusim::conformance {

inline constexpr std::size_t kCostliestOperations = 5;

// Costliest is enough for RunResult::summary().
enum class ListedOperations { All, Costliest };

// Adds what the runner knows of the model and of its last inference.
void describe_run(const Runner& runner, ListedOperations listed, RunResult& report);

// Adds a stream's cycles to the report's total. `rows` maps its offsets to the report's operations.
void add_timed_stream(RunResult& report, const Profile& profile,
                      const std::map<std::uint32_t, int>& rows);

}  // namespace npusim::conformance
