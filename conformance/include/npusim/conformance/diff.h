// Compares two traces, two reports of runs or two tensors, and tells which by their content.
#pragma once

#include <npusim/conformance/mismatch.h>
#include <npusim/traces/replay.h>

#include <cstdint>
#include <optional>
#include <string>

namespace npusim::conformance {

struct DiffOptions {
  std::string a;  // the earlier or expected one
  std::string b;
};

struct DiffResult {
  bool equal = true;                      // host times never count, and cycles only between reports
  std::string text;                       // whole lines
  std::optional<std::uint64_t> cycles_a;  // absent for fast mode and for tensors
  std::optional<std::uint64_t> cycles_b;
  std::optional<traces::TraceDiff> traces;  // of two traces
  std::optional<Mismatch> mismatch;         // of two tensors that differ
};

DiffResult diff(const DiffOptions& options);

}  // namespace npusim::conformance
