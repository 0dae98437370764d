#include "sim/u55/job_costs.h"

#include <algorithm>
#include <bit>

#include "model/base/integers.h"
#include "model/u55/jobs.h"
#include "sim/u55/constants.h"

namespace npusim::sim::u55 {
namespace {

// ceil_div() for a power of two, without the cost of a division.
int groups_of(int count, int size) {
  return (count + size - 1) >> std::countr_zero(static_cast<unsigned>(size));
}

// Tables have a column each for 32, 64, 128 and 256 MACs per core.
int size_column(int core_macs) { return std::countr_zero(static_cast<unsigned>(core_macs / 32)); }

const OutputRate& arithmetic_rate(const KernelOperation& op) {
  if (!is_elementwise(op.kind)) {
    if (op.accumulator_bits > 32) return kRateWide;
    return op.kind == OpKind::MaxPool ? kRateMaxPool : kRateOther;
  }
  if (element_bytes(op.ifm.type) == 4) return is_binary(op.kind) ? kRateBinary32 : kRateUnary32;
  if (op.kind == OpKind::Mul) return element_bytes(op.ofm.type) == 4 ? kRateMulTo32 : kRateWide;
  if (op.kind != OpKind::Add && op.kind != OpKind::Sub) return kRateOther;
  return op.operand_scaling.mode == OperandScaling::Mode::Multiply ? kRateAdd : kRateRescaledAdd;
}

int output_rate(int core_macs, const KernelOperation& op) {
  const int column = size_column(core_macs);
  const bool lookup = op.activation.function != Activation::Function::Clamp;
  return std::max(arithmetic_rate(op)[column], lookup ? kRateLookup[column] : 0);
}

// A 2x2 array lies flat for a convolution along one row.
Shape3 micro_block_of(const NpuConfig& config, const KernelOperation& op) {
  const Shape3& micro = config.micro_block;
  const bool flat = op.kind == OpKind::Conv && op.ofm.shape.height == 1 &&
                    op.ofm.shape.width % 2 == 0 && op.window.height == 1;
  return flat ? Shape3{1, micro.height * micro.width, micro.depth} : micro;
}

}  // namespace

void JobCosts::bind(Chain chain, const UnitParameters& parameters) {
  const KernelOperation& op = *chain[0];
  cut(op, npusim::u55::ifm_slice_depth(op), parameters);
  keeps_input_ = reduces_depth(op.kind) && slices_ <= parameters.input_buffers &&
                 op.window.height <= extent_ && op.window.width <= extent_;
  parameters_ = &parameters;
  micro_block_ = micro_block_of(config_, op);
  cores_ = has_weights(op.kind) ? op.cores : config_.cores;
  input_bytes_ = element_bytes(op.ifm.type);
  output_rate_ = output_rate(core_macs_, op);
}

// Inputs reach their buffer through a queue, so the reads of jobs that fit into it need not wait
// for a free buffer.
std::size_t JobCosts::input_slots(const Box& input) const {
  const std::int64_t queue = parameters_->constants[kInputQueueBeats];
  const std::int64_t beats =
      std::int64_t{input.height} *
      groups_of(input.width * input.depth * input_bytes_, config_.axi_beat_bytes);
  if (beats <= 0 || beats > queue) return input_slots_;
  return std::min<std::size_t>(input_slots_ + queue / beats, input_slots_ * kBufferParts);
}

Cycle JobCosts::fill_cycles(const FeatureMap& map, const Box& box) const {
  if (box.empty()) return 0;
  int depth = map.layout == Layout::Nhwc ? box.depth : round_up(box.depth, kBrickDepth);
  // Both cores of a convolution need every input channel.
  if (!reduces_depth(op_->kind)) depth = groups_of(depth, cores_);
  return box.pixels() * groups_of(depth * input_bytes_, kInputBytesPerCycle);
}

int JobCosts::taps(int kernel_y, int kernel_x) const {
  const Window& window = op_->window;
  return groups_of(std::min(extent_, window.height - kernel_y), window.dilation_y) *
         groups_of(std::min(extent_, window.width - kernel_x), window.dilation_x);
}

// A step is one tap of a slice; in part-kernel order and for depthwise it is four taps.
int JobCosts::steps(int taps, int channels) const {
  if (op_->kind == OpKind::Depthwise) return groups_of(taps, kStepCycles);
  if (op_->kind != OpKind::Conv || op_->weight_order == WeightOrder::DepthFirst) return taps;
  return groups_of(taps * input_bytes_, kStepCycles) * groups_of(channels, kChannelGroup);
}

int JobCosts::depth_groups(int depth) const {
  return groups_of(depth, micro_block_.depth * cores_);
}

// With one micro-block across, each step adds to the sums that the step before is still writing.
Cycle JobCosts::hazard_cycles(const Box& block, int steps) const {
  if (block.height > micro_block_.height || block.width > micro_block_.width) return 0;
  const int delay =
      (op_->accumulator_bits > 32 ? kWideHazardCycles : kHazardCycles)[size_column(core_macs_)];
  const int groups = depth_groups(block.depth);
  return delay * (groups == 1 ? steps : (steps - 1) * groups);
}

MacCost JobCosts::mac_cost(const Job& job) const {
  const int job_taps = taps(job.kernel_y, job.kernel_x);
  const int job_steps = steps(job_taps, std::min(slice_depth_, input_depth_ - job.slice));
  const std::uint64_t across = groups_of(job.block.height, micro_block_.height) *
                               groups_of(job.block.width, micro_block_.width);
  const std::uint64_t groups = depth_groups(job.block.depth);
  const std::uint64_t lanes = micro_block_.elements() * cores_;

  MacCost cost;
  if (op_->kind == OpKind::MaxPool || op_->kind == OpKind::AveragePool) {
    cost.array_cycles = across * groups * std::max(kStepCycles, job_taps);
    cost.slots = cost.array_cycles * lanes;
    if (core_macs_ > 32) cost.array_cycles *= input_bytes_;
    cost.hazard_cycles = hazard_cycles(job.block, 1);
    return cost;
  }
  cost.array_cycles = across * groups * job_steps * kStepCycles;
  if (op_->kind == OpKind::Depthwise) {
    cost.slots = cost.array_cycles * lanes;
    cost.array_cycles *= input_bytes_;
  } else {
    cost.slots = cost.array_cycles * lanes * kChannelGroup / std::min(input_bytes_, 2);
  }
  cost.hazard_cycles = hazard_cycles(job.block, job_steps);
  cost.weight_steps = groups * job_steps;
  cost.decoder_cycles = cost.weight_steps * micro_block_.depth *
                        parameters_->constants[kWeightStepCycles] / kChannelGroup;
  return cost;
}

std::uint64_t JobCosts::weight_steps() const {
  const int rest = input_depth_ - (slices_ - 1) * slice_depth_;
  std::uint64_t per_group = 0;
  for (int y = 0; y < op_->window.height; y += extent_) {
    for (int x = 0; x < op_->window.width; x += extent_) {
      per_group += (slices_ - 1) * steps(taps(y, x), slice_depth_) + steps(taps(y, x), rest);
    }
  }
  const int depth = op_->ofm.shape.depth;
  const int block_depth = op_->block.depth;
  return per_group *
         (depth / block_depth * depth_groups(block_depth) + depth_groups(depth % block_depth));
}

Cycle JobCosts::output_cycles(const Box& block) const {
  const std::int64_t elements =
      block.pixels() * round_up(groups_of(block.depth, cores_), kChannelGroup);
  return ceil_div(elements * output_rate_, kOutputRateElements) +
         parameters_->constants[kOutputBlockCycles];
}

}  // namespace npusim::sim::u55
