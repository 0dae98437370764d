#pragma once

#include <npusim/conformance/check.h>

#include <functional>
#include <string>
#include <vector>

#include "conformance/bench/device_choice.h"
#include "conformance/check/cases.h"

namespace npusim::conformance {

// Checks cases one at a time. Its options must outlive it.
class Checker {
 public:
  // Relative paths count from `folder`, for a worker whose own working folder is another.
  explicit Checker(const CheckOptions& options, std::string folder = {})
      : options_(options), folder_(std::move(folder)), devices_(options.device) {}

  // A mismatch of an RTL unit fails the case, even if it reached no output.
  CaseResult check(const CheckItem& item) const;
  void finish() const { devices_.close_rtl(); }

 private:
  // What went wrong on one device.
  struct Problems {
    std::vector<std::string> messages;
    bool values_differ = false;
    bool names_rtl_mismatch = false;
  };
  using Trial = std::function<Problems(Device&)>;

  Problems first_problems(const NpuConfig& config, const Trial& trial) const;
  Problems model_problems(const CheckItem& item, CaseResult& result) const;
  Problems trace_problems(const CheckItem& item, CaseResult& result) const;
  Problems view_problems(const CheckItem& item) const;

  const CheckOptions& options_;
  std::string folder_;
  DeviceChoice devices_;
};

// Puts the results of a list's cases together, with what concerns the run as a whole.
CheckResult gather_results(const CheckOptions& options, const CaseList& list,
                           std::vector<CaseResult> cases);

}  // namespace npusim::conformance
