// How the hardware cuts a kernel operation into jobs, and what each costs its units.
#pragma once

#include <npusim/model/config.h>
#include <npusim/model/operation.h>

#include <cstdint>

#include "model/core/geometry.h"
#include "sim/units/parameters.h"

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

// The walk is the same in every family, which derives from this to give the costs.
class JobPlan {
 public:
  virtual ~JobPlan() = default;

  // Plans the next operation. Both arguments must live as long as the plan is used for it.
  virtual void bind(const KernelOperation& op, const UnitParameters& parameters) = 0;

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
  virtual Cycle fill_cycles(const Box& box) const = 0;
  virtual MacCost mac_cost(const Job& job) const = 0;
  // The sum of MacCost::weight_steps over one position.
  virtual std::uint64_t weight_steps() const = 0;
  virtual Cycle output_cycles(const Box& block) const = 0;

 protected:
  void cut(const KernelOperation& op, int slice_depth, int sub_kernel_extent);

  const KernelOperation* op_ = nullptr;
  int extent_ = 8;       // of a sub-kernel
  int input_depth_ = 1;  // that is cut into slices
  int slice_depth_ = 1;
  int slices_ = 1;

 private:
  bool keeps_input_ = false;
  std::uint64_t positions_ = 0;
  std::uint64_t blocks_ = 0;
};

}  // namespace npusim::sim
