// Finding test cases. A case is a folder with input0.npy, ..., expected0.npy, ... and compiled
// models, or a line of a .jsonl file of view cases.
#pragma once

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

  bool operator==(const CheckItem&) const = default;
};

// Walks the paths in a fixed order. Throws Error for a missing path, or one that holds no case.
std::vector<CheckItem> find_cases(std::span<const std::string> paths);

// Every N-th item, for the text "I/N" with I from 1 to N. Throws Error.
std::vector<CheckItem> select_shard(std::vector<CheckItem> items, const std::string& shard);

// The case's files "input0.npy", "input1.bin", ... for the stem "input", up to the first gap.
std::vector<std::string> numbered_files(const std::string& folder, const std::string& stem);

}  // namespace npusim::conformance
