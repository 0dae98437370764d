#pragma once

#include "sim/units/job_plan.h"

namespace npusim::sim::u55 {

// What each job costs the input buffers, the MAC array, the weight decoder and the output stage.
class JobCosts final : public JobPlan {
 public:
  explicit JobCosts(const NpuConfig& config)
      : config_(config), core_macs_(config.macs / config.cores) {}

  void bind(Chain chain, const UnitParameters& parameters) override;
  std::size_t input_slots(const Box& input) const override;
  Cycle fill_cycles(const FeatureMap& map, const Box& box) const override;
  MacCost mac_cost(const Job& job) const override;
  std::uint64_t weight_steps() const override;
  Cycle output_cycles(const Box& block) const override;

 private:
  int taps(int kernel_y, int kernel_x) const;
  int steps(int taps, int channels) const;
  int depth_groups(int depth) const;
  Cycle hazard_cycles(const Box& block, int steps) const;

  NpuConfig config_;
  int core_macs_;
  const UnitParameters* parameters_ = nullptr;
  Shape3 micro_block_;
  int cores_ = 1;
  int input_bytes_ = 1;
  int output_rate_ = 0;
};

}  // namespace npusim::sim::u55
