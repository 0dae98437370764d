#pragma once

#include <npusim/conformance/run.h>

#include "conformance/run/runner.h"

namespace npusim::conformance {

inline constexpr std::size_t kCostliestOperations = 5;

// Costliest is enough for RunResult::summary().
enum class ListedOperations { All, Costliest };

// Adds what the runner knows of the model and of its last inference.
void describe_run(const Runner& runner, ListedOperations listed, RunResult& report);

}  // namespace npusim::conformance
