// How the hardware cuts a kernel operation into jobs, and what each costs its units.
#pragma once

#include <npusim/model/config.h>
#include <npusim/model/operation.h>

#include <cstdint>

#include "model/arch/geometry.h"
#include "sim/timing/constants.h"

namespace npusim::sim {

// One sub-kernel of one input slice of one OFM block: the work that one input buffer feeds.
struct Job {
  Box block;
  int slice = 0;     // its first IFM channel, for operations that reduce depth
  int kernel_y = 0;  // the sub-kernel's corner, in dilated units
  int kernel_x = 0;

  bool first_of_block() const { return (slice | kernel_y | kernel_x) == 0; }
};

struct MacCost {
  Cycle array_cycles = 0;
  Cycle decoder_cycles = 0;  // they pass side by side: the job takes the larger
  Cycle hazard_cycles = 0;   // on top, while a sum is still in the adder
  std::uint64_t slots = 0;   // multiply-accumulates, padding included
  std::uint64_t weight_steps = 0;
};

class JobPlan {
 public:
  JobPlan() = default;
  // The operation must outlive the plan.
  JobPlan(const NpuConfig& config, const KernelOperation& op, const FittedConstants& constants);

  std::uint64_t blocks() const { return blocks_; }
  // Blocks across times blocks down. The weights and scales are read again for each.
  std::uint64_t positions() const { return positions_; }
  int slices() const { return slices_; }

  // Whether the whole input depth fits the input buffers, and so stays there for all the blocks of
  // one position.
  bool keeps_input() const { return keeps_input_; }

  Job first_job() const;
  bool last_of_block(const Job& job) const {
    return job.slice + slice_depth_ >= input_depth_ &&
           job.kernel_y + extent_ >= op_->window.height &&
           job.kernel_x + extent_ >= op_->window.width;
  }
  bool last_of_position(const Box& block) const {
    return block.c + block.depth >= op_->ofm.shape.depth;
  }
  // These return false after the operation's last job.
  bool next_job(Job& job) const;
  bool next_block(Job& job) const;
  bool next_position(Job& job) const;

  // The IFM elements in memory that the job reads. Empty if all is padding.
  Box input_box(const Job& job) const;
  // The least time in which those elements, or some of IFM2's, enter an input buffer.
  Cycle fill_cycles(const Box& box) const;
  MacCost mac_cost(const Job& job) const;
  // The sum of MacCost::weight_steps over one position.
  std::uint64_t weight_steps() const;
  Cycle output_cycles(const Box& block) const;

 private:
  int taps(int kernel_y, int kernel_x) const;
  int steps(int taps, int channels) const;
  int depth_groups(int depth) const;
  Cycle hazard_cycles(const Box& block, int steps) const;

  const KernelOperation* op_ = nullptr;
  const FittedConstants* constants_ = nullptr;
  Shape3 micro_block_;
  int cores_ = 1;
  int core_macs_ = 0;
  int extent_ = 8;       // of a sub-kernel
  int input_depth_ = 1;  // that is cut into slices
  int slice_depth_ = 1;
  int slices_ = 1;
  int input_bytes_ = 1;
  int output_rate_ = 0;
  bool keeps_input_ = false;
  std::uint64_t positions_ = 0;
  std::uint64_t blocks_ = 0;
};

}  // namespace npusim::sim
