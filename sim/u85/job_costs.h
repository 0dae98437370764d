#pragma once

#include "model/u85/hardware.h"
#include "model/u85/weight_order.h"
#include "sim/units/job_plan.h"

namespace npusim::sim::u85 {

// What each job costs the U85's units. Its input and accumulator buffers are rings, so they hold as
// many jobs as fit, and a block that has a single job streams through them in strips of rows.
class JobCosts final : public JobPlan {
 public:
  explicit JobCosts(const NpuConfig& config)
      : config_(config), hardware_(npusim::u85::hardware_of(config)) {}

  void bind(Chain chain, const UnitParameters& parameters) override;
  Box input_box(const Job& job) const override;
  Box second_input_box(const Job& job) const override;
  Cycle fill_cycles(const FeatureMap& map, const Box& box) const override;
  MacCost mac_cost(const Job& job) const override;
  std::uint64_t weight_steps() const override { return weights_; }
  Cycle output_cycles(const Box& block) const override;

 private:
  int constant(int index) const { return parameters_->constants[index]; }
  void cut_strips(const KernelOperation& last);
  void size_buffers();
  void rate_decoders();
  double element_cycles(const KernelOperation& op) const;
  // The job's first IFM channel, and how many it has.
  int first_channel(const Job& job) const;
  int channels(const Job& job) const {
    return std::min(slice_depth_, input_depth_ - first_channel(job));
  }
  int taps(int kernel_y, int kernel_x) const;
  // That the decoders give for one output channel, padding included.
  std::uint64_t padded_weights(int tap_count, int channel_count) const;

  NpuConfig config_;
  const npusim::u85::Hardware& hardware_;
  const UnitParameters* parameters_ = nullptr;
  Shape3 micro_block_;
  npusim::u85::WeightGeometry geometry_;
  int sub_kernels_ = 1;
  int resident_slices_ = 0;    // that a block finds in the buffer from the block before
  std::uint64_t weights_ = 0;  // of one position, padding included
  double cycles_per_weight_ = 0;
  double cycles_per_output_ = 0;
};

}  // namespace npusim::sim::u85
