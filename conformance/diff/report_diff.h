// Where the cycles of two runs differ.
#pragma once

#include <npusim/conformance/diff.h>

#include <string>

namespace npusim::conformance {

struct NamedReport {
  std::string name;
  std::string json;  // as RunResult::report_json() writes it
};

// Pairs the operations by layer name if both reports have names, and else by kind and shape in
// order. Throws Error.
DiffResult diff_reports(const NamedReport& a, const NamedReport& b);

}  // namespace npusim::conformance
