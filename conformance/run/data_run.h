// Running a model over its inputs: one sample or a data set, once or repeatedly.
#pragma once

#include <npusim/conformance/run.h>

#include <string>

#include "conformance/run/runner.h"

namespace npusim::conformance {

// Where an output is written.
std::string output_file(const RunOptions& options, std::size_t output);

// Gives the samples' part of the result. Throws Error for files that do not fit, and then writes no
// output.
RunResult run_data(Runner& runner, const RunOptions& options);

}  // namespace npusim::conformance
