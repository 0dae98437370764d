// Finding the cases that check() runs.
#pragma once

#include <npusim/conformance/check.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace npusim::conformance {

// One compiled file or view case.
struct CheckItem {
  std::string id;
  std::string path;
  std::string view_case;  // its line of JSON; empty for a compiled file
  std::vector<std::string> inputs;
  std::vector<std::string> expected;

  bool operator==(const CheckItem&) const = default;
};

// Walks the paths in a fixed order. Throws Error for a missing path, or one that holds no case.
std::vector<CheckItem> find_cases(std::span<const std::string> paths);

// Those of the paths that are in the shard. Throws Error.
std::vector<CheckItem> items_to_check(const CheckOptions& options);

// The case's files "input0.npy", "input1.bin", ... for the stem "input", up to the first gap.
std::vector<std::string> numbered_files(const std::string& folder, const std::string& stem);

}  // namespace npusim::conformance
