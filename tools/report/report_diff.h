// Where the cycles of two runs differ.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace npusim::cli {

struct ReportDiff {
  bool equal = true;                      // in operations and cycles; host times do not count
  std::optional<std::uint64_t> cycles_a;  // absent for fast mode
  std::optional<std::uint64_t> cycles_b;
  std::string text;
};

struct NamedReport {
  std::string name;
  std::string json;  // as `run --report` writes it
};

// Pairs the operations by layer name if both reports have names, and else by kind and shape in
// order. Throws Error.
ReportDiff diff_reports(const NamedReport& a, const NamedReport& b);

}  // namespace npusim::cli
