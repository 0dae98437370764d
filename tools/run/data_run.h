// Running a model over its inputs: one sample or a data set, once or repeatedly.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "conformance/diff/mismatch.h"
#include "tools/run/runner.h"

namespace npusim::cli {

struct DataOptions {
  std::vector<std::string> inputs;  // none: random ones
  std::vector<std::string> expected;
  std::vector<std::string> output_types;  // for a model that does not give them
  std::string output_directory;
  std::uint64_t seed = 1;
  int repeat = 1;
  bool keep_state = false;  // variable tensors carry over from sample to sample
};

// Where an output is written.
std::string output_file(const DataOptions& options, std::size_t output);

struct OutputMismatch {
  std::int64_t sample = 0;
  std::string expected_file;
  int output = 0;
  conformance::Mismatch mismatch;
};

struct DataResult {
  static constexpr std::size_t kMaxMismatches = 100;

  std::int64_t samples = 1;
  bool is_data_set = false;
  bool compared = false;
  std::int64_t mismatched_samples = 0;
  std::vector<OutputMismatch> mismatches;  // the first kMaxMismatches
  std::vector<Array> outputs;              // of the last inference
  std::vector<double> host_seconds;        // of each repeat
  std::optional<Fault> fault;              // which ended the run
  std::string faulted_sample;              // in a data set
  std::vector<std::string> notes;
};

// Throws Error for files that do not fit, and then writes no output. `progress` gets the number of
// inferences done and of all.
DataResult run_data(Runner& runner, const DataOptions& options,
                    const std::function<void(std::int64_t, std::int64_t)>& progress = {});

}  // namespace npusim::cli
