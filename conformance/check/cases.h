// Finding the cases that check() runs.
#pragma once

#include <npusim/conformance/check.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace npusim::conformance {

// One compiled file, trace or view case, or a file that belongs to no case.
struct CheckItem {
  std::string id;
  std::string path;
  std::string view_case;  // its line of JSON; empty for a compiled file
  std::vector<std::string> inputs;
  std::vector<std::string> expected;
  bool is_trace = false;
  std::string problem;  // why it cannot be checked

  bool operator==(const CheckItem&) const = default;
};

CaseResult failed_result(const CheckItem& item, std::string message);

struct CaseList {
  std::vector<CheckItem> items;
  std::int64_t excluded = 0;
  std::vector<std::string> notes;
};

// Walks the paths in a fixed order, and keeps the shard's items. Throws Error for a missing path,
// or one that holds no case.
CaseList list_cases(const CheckOptions& options);

// The compiled files and view cases alone.
std::vector<CheckItem> find_cases(std::span<const std::string> paths);

// The case's files "input0.npy", "input1.bin", ... for the stem "input", up to the first gap.
std::vector<std::string> numbered_files(const std::string& folder, const std::string& stem);

}  // namespace npusim::conformance
