// Checking one case.
#pragma once

#include <npusim/model/device.h>
#include <npusim/sim/rtl.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "conformance/check/cases.h"

namespace npusim::conformance {

struct CheckDevice {
  std::string name;  // for messages: "fast", "timed"
  std::function<std::unique_ptr<Device>(const NpuConfig&)> make;
  std::shared_ptr<sim::Rtl> rtl;  // the units that those devices share, if any
};

struct CheckSetup {
  std::vector<CheckDevice> devices;  // a case must pass on each
  std::optional<MemoryMode> memory_mode;
  std::uint64_t cycle_limit = kDefaultCycleLimit;
  bool sanitize = true;  // a finding fails the case
};

struct CheckResult {
  std::string id;
  bool passed = false;
  std::string message;  // why it failed
  double seconds = 0;
  std::string attachment;  // whatever else a worker process has to tell its parent
};

// A bad file or a fault is a failure, not an exception.
CheckResult check_case(const CheckItem& item, const CheckSetup& setup);

}  // namespace npusim::conformance
