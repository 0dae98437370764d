// How the hardware cuts a kernel operation into jobs, and what each costs its units.
#pragma once

#include <npusim/model/config.h>
#include <npusim/model/operation.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "model/core/geometry.h"
#include "sim/units/parameters.h"

namespace npusim::sim {

// Such an operation's inputs go straight to the output stage.
constexpr bool passes_mac_array_by(OpKind kind) { return is_elementwise(kind) || is_resize(kind); }

// One sub-kernel of one input slice of one OFM block: the work that one input buffer feeds. Where
// the hardware streams a block through its buffers row by row, `block` is a strip of its rows.
struct Job {
  Box block;
  int slice = 0;     // the IFM channels of the jobs before it, for operations that reduce depth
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

// An operation, and those that are chained to it.
using Chain = std::span<const KernelOperation* const>;

// The walk is the same in every family, which derives from this to give the costs.
class JobPlan {
 public:
  virtual ~JobPlan() = default;

  // Plans the next task. The operations and parameters must live as long as the plan is used for
  // it.
  virtual void bind(Chain chain, const UnitParameters& parameters) = 0;

  // Whole ones, as BLOCKDEP counts them.
  std::uint64_t blocks() const { return blocks_; }
  // Blocks across times blocks down. The weights and scales are read again for each.
  std::uint64_t positions() const { return positions_; }
  int slices() const { return slices_; }
  // How many inputs like that one may be asked for at once, and how many blocks' sums are held.
  virtual std::size_t input_slots(const Box& /*input*/) const { return input_slots_; }
  std::size_t accumulator_slots() const { return accumulator_slots_; }

  // Whether the input buffers are set aside for the whole input depth, for all the blocks of one
  // position.
  bool keeps_input() const { return keeps_input_; }
  // Which of those buffers the job reads.
  int kept_buffer(const Job& job) const { return job.slice == 0 ? 0 : job.slice / slice_depth_; }

  Job first_job() const;
  bool last_of_block(const Job& job) const {
    return job.slice + slice_depth_ >= input_depth_ &&
           job.kernel_y + extent_ >= op_->window.height &&
           job.kernel_x + extent_ >= op_->window.width;
  }
  bool first_strip(const Box& strip) const { return !in_strips() || strip.y == block_top(strip); }
  bool last_strip(const Box& strip) const {
    return !in_strips() || strip.y + strip.height == block_bottom(strip);
  }
  bool last_of_position(const Box& block) const {
    return block.c + block.depth >= op_->ofm.shape.depth;
  }
  // These return false after the operation's last job.
  bool next_job(Job& job) const;
  bool next_position(Job& job) const;

  // The elements that the job reads from memory. Empty if all is padding, or in the buffers.
  virtual Box input_box(const Job& job) const;
  virtual Box second_input_box(const Job& job) const { return ifm2_box(*op_, job.block); }
  // The least time in which those elements of that map enter an input buffer.
  virtual Cycle fill_cycles(const FeatureMap& map, const Box& box) const = 0;
  virtual MacCost mac_cost(const Job& job) const = 0;
  // The sum of MacCost::weight_steps over one position.
  virtual std::uint64_t weight_steps() const = 0;
  virtual Cycle output_cycles(const Box& block) const = 0;

 protected:
  // Into whole blocks, with one slot for each buffer and no kept input.
  void cut(const KernelOperation& op, int slice_depth, const UnitParameters& parameters);
  bool in_strips() const { return strip_rows_ != op_->block.height; }
  int block_top(const Box& strip) const { return strip.y - strip.y % op_->block.height; }
  int block_bottom(const Box& strip) const {
    return std::min(block_top(strip) + op_->block.height, op_->ofm.shape.height);
  }

  const KernelOperation* op_ = nullptr;
  int extent_ = 8;       // of a sub-kernel
  int input_depth_ = 1;  // that is cut into slices
  int slice_depth_ = 1;
  int slices_ = 1;
  int strip_rows_ = 1;
  bool keeps_input_ = false;
  std::size_t input_slots_ = 1;
  std::size_t accumulator_slots_ = 1;

 private:
  bool next_block(Job& job) const;

  std::uint64_t positions_ = 0;
  std::uint64_t blocks_ = 0;
};

}  // namespace npusim::sim
