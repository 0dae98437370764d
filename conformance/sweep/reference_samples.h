#pragma once

#include <npusim/conformance/sweep.h>
#include <npusim/driver/tflite.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace npusim::conformance {

// Stacked .npy files, one for each input and output.
struct ReferenceSamples {
  std::int64_t count = 0;
  std::vector<std::string> inputs;
  std::vector<std::string> expected;
};

// Runs the source on the options' inputs, or on random ones, each from the initial state. Writes
// them and the outputs into the folder. Throws Error.
ReferenceSamples write_reference_samples(const driver::tflite::Graph& source,
                                         const SweepOptions& options,
                                         const std::filesystem::path& folder,
                                         std::vector<std::string>& notes);

}  // namespace npusim::conformance
