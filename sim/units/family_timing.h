// All that differs between NPU families in timed mode.
#pragma once

#include <npusim/sim/system.h>

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "sim/units/job_plan.h"

namespace npusim::sim {

class FamilyTiming {
 public:
  virtual ~FamilyTiming() = default;

  // The memory systems that users can name, and the name of the configuration's default.
  virtual std::vector<System> presets() const = 0;
  virtual std::string_view default_preset(const NpuConfig& config) const = 0;

  virtual UnitParameters parameters(const NpuConfig& config) const = 0;
  virtual std::unique_ptr<JobPlan> make_job_plan(const NpuConfig& config) const = 0;
};

// The registry, in sim/families.cpp.
std::span<const FamilyTiming* const> family_timings();
const FamilyTiming& timing_of(const NpuConfig& config);

}  // namespace npusim::sim
