// All that differs between NPU families in timed mode.
#pragma once

#include <npusim/sim/system.h>

#include <algorithm>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "sim/units/job_plan.h"

namespace npusim::sim {

// A size or latency that Arm does not publish. Its source is `npusim-timing --fit` on cycle counts
// of Arm's FVP (docs/timing.md).
struct FittedConstant {
  std::string_view name;
  int value;
  int min;  // the range that a fit searches
  int max;
  int step;
};

class FamilyTiming {
 public:
  virtual ~FamilyTiming() = default;

  // The memory systems that users can name, and the name of the configuration's default.
  virtual std::vector<System> presets() const = 0;
  virtual std::string_view default_preset(const NpuConfig& config) const = 0;

  virtual std::span<const FittedConstant> constants() const = 0;
  // With these values for the constants, in their order.
  virtual UnitParameters parameters(const NpuConfig& config, const Constants& values) const = 0;
  virtual std::unique_ptr<JobPlan> make_job_plan(const NpuConfig& config) const = 0;

  Constants fitted_values() const {
    Constants values = {};
    std::ranges::transform(constants(), values.begin(), &FittedConstant::value);
    return values;
  }
};

// The registry, in sim/families.cpp.
std::span<const FamilyTiming* const> family_timings();
const FamilyTiming& timing_of(const NpuConfig& config);

}  // namespace npusim::sim
