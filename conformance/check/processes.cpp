#include "conformance/check/processes.h"

#include "conformance/bench/workers.h"
#include "conformance/check/wire.h"

namespace npusim::conformance {

std::vector<CaseResult> check_in_processes(std::span<const CheckItem> items,
                                           const std::function<CaseResult(const CheckItem&)>& check,
                                           const PoolOptions& options) {
  std::vector<CaseResult> results(items.size());
  const auto take = [&](std::size_t index, const WorkOutcome& outcome) {
    CaseResult& result = results[index];
    if (outcome.failure.empty()) {
      from_wire(outcome.bytes, result);
    } else {
      result = failed_result(items[index], outcome.failure);
    }
    if (options.on_result) options.on_result(result);
  };
  run_in_workers(items.size(), [&](std::size_t index) { return to_wire(check(items[index])); },
                 take, {.jobs = options.jobs, .timeout_seconds = options.timeout_seconds});
  return results;
}

}  // namespace npusim::conformance
