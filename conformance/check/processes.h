// Checks in worker processes.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "conformance/check/cases.h"

namespace npusim::conformance {

struct PoolOptions {
  int jobs = 1;
  unsigned timeout_seconds = 0;                      // of each case; 0 for none
  std::function<void(const CaseResult&)> on_result;  // in the order of completion
};

// Returns the results in the items' order. A case whose process dies or times out has failed.
std::vector<CaseResult> check_in_processes(std::span<const CheckItem> items,
                                           const std::function<CaseResult(const CheckItem&)>& check,
                                           const PoolOptions& options);

}  // namespace npusim::conformance
