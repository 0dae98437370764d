#include "sim/timing/job_plan.h"

#include <algorithm>
#include <bit>

namespace npusim::sim {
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

// One axis of the window of outputs [first, first + count) under taps [tap, tap + taps).
struct InputSpan {
  int first;
  int count;

  InputSpan(int output, int outputs, int stride, int tap, int taps, int pad, bool upscaled)
      : first(output * stride + tap - pad), count((outputs - 1) * stride + taps) {
    if (!upscaled) return;
    count = ((first + count + 1) >> 1) - (first >> 1);
    first >>= 1;
  }
};

}  // namespace

JobPlan::JobPlan(const NpuConfig& config, const KernelOperation& op,
                 const FittedConstants& constants)
    : op_(&op),
      constants_(&constants),
      micro_block_(micro_block_of(config, op)),
      cores_(has_weights(op.kind) ? op.cores : config.cores),
      core_macs_(config.macs / config.cores),
      extent_(op.sub_kernel_extent),
      input_bytes_(element_bytes(op.ifm.type)),
      output_rate_(output_rate(core_macs_, op)) {
  const Shape3 counts = BlockGrid(op).counts();
  positions_ = std::int64_t{counts.height} * counts.width;
  blocks_ = positions_ * counts.depth;
  if (!reduces_depth(op.kind)) return;
  input_depth_ = op.ifm.shape.depth;
  slice_depth_ = ifm_slice_depth(op);
  slices_ = ceil_div(input_depth_, slice_depth_);
  keeps_input_ =
      slices_ <= kInputBuffers && op.window.height <= extent_ && op.window.width <= extent_;
}

Job JobPlan::first_job() const {
  const Shape3& ofm = op_->ofm.shape;
  return {{0, 0, 0, std::min(op_->block.height, ofm.height), std::min(op_->block.width, ofm.width),
           std::min(op_->block.depth, ofm.depth)}};
}

bool JobPlan::next_job(Job& job) const {
  job.kernel_x += extent_;
  if (job.kernel_x < op_->window.width) return true;
  job.kernel_x = 0;
  job.kernel_y += extent_;
  if (job.kernel_y < op_->window.height) return true;
  job.kernel_y = 0;
  job.slice += slice_depth_;
  return job.slice < input_depth_ || next_block(job);
}

bool JobPlan::next_block(Job& job) const {
  if (last_of_position(job.block)) return next_position(job);
  job = {job.block};
  job.block.c += job.block.depth;
  job.block.depth = std::min(op_->block.depth, op_->ofm.shape.depth - job.block.c);
  return true;
}

bool JobPlan::next_position(Job& job) const {
  const Shape3& ofm = op_->ofm.shape;
  int x = job.block.x + job.block.width;
  int y = job.block.y;
  if (x >= ofm.width) {
    x = 0;
    y += job.block.height;
  }
  job = {{y, x, 0, std::min(op_->block.height, ofm.height - y),
          std::min(op_->block.width, ofm.width - x), std::min(op_->block.depth, ofm.depth)}};
  return y < ofm.height;
}

Box JobPlan::input_box(const Job& job) const {
  const Window& window = op_->window;
  const Box& block = job.block;
  const bool upscaled = window.upscale != Upscale::None;
  const InputSpan rows(block.y, block.height, window.stride_y, job.kernel_y,
                       std::min(extent_, window.height - job.kernel_y), window.pad_top, upscaled);
  const InputSpan columns(block.x, block.width, window.stride_x, job.kernel_x,
                          std::min(extent_, window.width - job.kernel_x), window.pad_left,
                          upscaled);
  const bool sliced = reduces_depth(op_->kind);
  return intersection({rows.first, columns.first, sliced ? job.slice : block.c, rows.count,
                       columns.count, sliced ? slice_depth_ : block.depth},
                      Box::whole(op_->ifm.shape));
}

Cycle JobPlan::fill_cycles(const Box& box) const {
  if (box.empty()) return 0;
  int depth = op_->ifm.layout == Layout::Nhwc ? box.depth : round_up(box.depth, kBrickDepth);
  // Both cores of a convolution need every input channel.
  if (!reduces_depth(op_->kind)) depth = groups_of(depth, cores_);
  return box.pixels() * groups_of(depth * input_bytes_, kInputBytesPerCycle);
}

int JobPlan::taps(int kernel_y, int kernel_x) const {
  const Window& window = op_->window;
  return groups_of(std::min(extent_, window.height - kernel_y), window.dilation_y) *
         groups_of(std::min(extent_, window.width - kernel_x), window.dilation_x);
}

// A step is one tap of a slice; in part-kernel order and for depthwise it is four taps.
int JobPlan::steps(int taps, int channels) const {
  if (op_->kind == OpKind::Depthwise) return groups_of(taps, kStepCycles);
  if (op_->kind != OpKind::Conv || op_->weight_order == WeightOrder::DepthFirst) return taps;
  return groups_of(taps * input_bytes_, kStepCycles) * groups_of(channels, kChannelGroup);
}

int JobPlan::depth_groups(int depth) const { return groups_of(depth, micro_block_.depth * cores_); }

// With one micro-block across, each step adds to the sums that the step before is still writing.
Cycle JobPlan::hazard_cycles(const Box& block, int steps) const {
  if (block.height > micro_block_.height || block.width > micro_block_.width) return 0;
  const int delay =
      (op_->accumulator_bits > 32 ? kWideHazardCycles : kHazardCycles)[size_column(core_macs_)];
  const int groups = depth_groups(block.depth);
  return delay * (groups == 1 ? steps : (steps - 1) * groups);
}

MacCost JobPlan::mac_cost(const Job& job) const {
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
  cost.decoder_cycles =
      cost.weight_steps * micro_block_.depth * constants_->weight_step_cycles / kChannelGroup;
  return cost;
}

std::uint64_t JobPlan::weight_steps() const {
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

Cycle JobPlan::output_cycles(const Box& block) const {
  const std::int64_t elements =
      block.pixels() * round_up(groups_of(block.depth, cores_), kChannelGroup);
  return ceil_div(elements * output_rate_, kOutputRateElements) + constants_->output_block_cycles;
}

}  // namespace npusim::sim
