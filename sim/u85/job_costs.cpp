#include "sim/u85/job_costs.h"

#include <algorithm>
#include <cmath>

#include "model/base/integers.h"
#include "model/core/family.h"
#include "sim/u85/constants.h"

namespace npusim::sim::u85 {
namespace {

Cycle whole_cycles(double cycles) { return static_cast<Cycle>(std::ceil(cycles)); }

ByteRange all_bytes(const FeatureMap& map) { return bounds(map, Box::whole(map.shape)); }

}  // namespace

void JobCosts::bind(Chain chain, const UnitParameters& parameters) {
  const KernelOperation& op = *chain[0];
  cut(op, npusim::u85::ifm_slice_depth(config_, op), parameters);
  parameters_ = &parameters;
  micro_block_ = npusim::u85::micro_block_of(config_, op);
  sub_kernels_ = ceil_div(op.window.height, extent_) * ceil_div(op.window.width, extent_);
  cut_strips(*chain.back());
  size_buffers();
  weights_ = 0;
  if (has_weights(op.kind)) rate_decoders();
  // The members of a chain take turns on the one output stage.
  cycles_per_output_ = element_cycles(op);
  for (const KernelOperation* member : chain.subspan(1)) {
    cycles_per_output_ += element_cycles(*member);
  }
}

void JobCosts::cut_strips(const KernelOperation& last) {
  if (slices_ * sub_kernels_ != 1) return;
  // A strip that was written early could land on rows that the rest of its block has yet to read.
  const ByteRange written = all_bytes(last.ofm);
  if (!is_elementwise(op_->kind) && written.overlaps(all_bytes(op_->ifm))) return;
  const int rows = std::min(op_->block.height, op_->ofm.shape.height);
  const int strip = round_up(ceil_div(rows, constant(kStrips)), micro_block_.height);
  if (strip < rows) strip_rows_ = strip;
}

void JobCosts::size_buffers() {
  const KernelOperation& op = *op_;
  const Window& window = op.window;
  const auto slots = [](std::int64_t half_bytes, int buffers, std::int64_t bytes) {
    return static_cast<std::size_t>(std::clamp<std::int64_t>(
        half_bytes * buffers / bytes, std::min(buffers, 2), std::int64_t{buffers} * kBufferParts));
  };
  const int depth = round_up(reduces_depth(op.kind) ? std::min(slice_depth_, input_depth_)
                                                    : std::min(op.block.depth, op.ofm.shape.depth),
                             kBrickDepth);
  const auto input_bytes = [&](std::int64_t rows) {
    return ((rows - 1) * window.stride_y + std::min(extent_, window.height)) *
           ((op.block.width - 1) * window.stride_x + std::min(extent_, window.width)) * depth *
           element_bytes(op.ifm.type);
  };
  const std::int64_t half = hardware_.ifm_buffer_bytes / 2;
  const int buffers = parameters_->input_buffers;
  input_slots_ = slots(half, buffers, input_bytes(strip_rows_));
  // Sub-kernels below each other share their rows, and so their room.
  input_slots_ = std::min<std::size_t>(input_slots_ * ceil_div(window.height, extent_),
                                       std::int64_t{buffers} * kBufferParts);
  const std::int64_t fit = std::max<std::int64_t>(1, half * buffers / input_bytes(op.block.height));
  // A matrix product's slices always ascend, so it can keep only all of them, beside its weights.
  const bool keeps = op.kind == OpKind::MatMul ? fit >= 2 * std::int64_t{slices_}
                                               : op.kind == OpKind::Conv && sub_kernels_ == 1;
  resident_slices_ = keeps ? static_cast<int>(std::min<std::int64_t>(slices_, fit)) : 0;
  if (passes_mac_array_by(op.kind)) return;
  accumulator_slots_ = slots(hardware_.accumulator_bytes / 2, parameters_->accumulator_buffers,
                             npusim::u85::accumulator_demand(op) / op.block.height * strip_rows_);
}

int JobCosts::taps(int kernel_y, int kernel_x) const {
  const Window& window = op_->window;
  return ceil_div(std::min(extent_, window.height - kernel_y), window.dilation_y) *
         ceil_div(std::min(extent_, window.width - kernel_x), window.dilation_x);
}

std::uint64_t JobCosts::padded_weights(int tap_count, int channel_count) const {
  return static_cast<std::uint64_t>(geometry_.padded_taps(tap_count)) *
         round_up(channel_count, geometry_.group);
}

// A standard decoder is limited both by the bytes that it takes and by the weights that it gives,
// so runs of zeros pass quickly.
void JobCosts::rate_decoders() {
  const KernelOperation& op = *op_;
  geometry_ = npusim::u85::WeightGeometry::of(config_, op);
  const int last_slice = input_depth_ - (slices_ - 1) * slice_depth_;
  for (int y = 0; y < op.window.height; y += extent_) {
    for (int x = 0; x < op.window.width; x += extent_) {
      weights_ += (slices_ - 1) * padded_weights(taps(y, x), slice_depth_) +
                  padded_weights(taps(y, x), last_slice);
    }
  }
  const int depth = op.ofm.shape.depth;
  weights_ *= depth / op.block.depth * round_up(op.block.depth, micro_block_.depth) +
              round_up(depth % op.block.depth, micro_block_.depth);

  double bytes = 0;
  for (const WeightStream& stream : family_of(config_).weights().streams(op)) {
    bytes += static_cast<double>(stream.weights.bytes);
  }
  const double bytes_per_weight = bytes / static_cast<double>(weights_);
  cycles_per_weight_ =
      op.weight_coding == WeightCoding::Fast
          ? std::max(bytes_per_weight, 0.5) / kFastDecoderBytes
          : std::max(bytes_per_weight / constant(kDecoderBytes), 1.0 / kDecoderWeights) /
                hardware_.decoders;
}

double JobCosts::element_cycles(const KernelOperation& op) const {
  if (op.ofm.storage == MapStorage::None) return 0;
  int per_cycle = config_.macs / kMacsPerOutput;
  if (op.kind == OpKind::Mul && element_bytes(op.ofm.type) == 4 && per_cycle > kMostWideProducts)
    per_cycle /= 2;
  if (op.uses_table()) per_cycle = std::min(per_cycle, kMostLookups);
  // We assume a turn for each of a bilinear resize's four inputs.
  return (op.kind == OpKind::ResizeBilinear ? 4.0 : 1.0) / per_cycle;
}

// Every other block of a convolution takes the slices backwards, and so starts with those that are
// still in the buffer.
int JobCosts::first_channel(const Job& job) const {
  const bool backwards =
      op_->kind == OpKind::Conv && slices_ > 1 && job.block.c / op_->block.depth % 2 != 0;
  return backwards ? (slices_ - 1) * slice_depth_ - job.slice : job.slice;
}

Box JobCosts::input_box(const Job& job) const {
  if (passes_mac_array_by(op_->kind)) return ifm_box(*op_, job.block);
  if (job.block.c != 0 && job.slice < resident_slices_ * slice_depth_) return {};
  Job placed = job;
  placed.slice = first_channel(job);
  Box box = JobPlan::input_box(placed);
  if (box.empty() || (first_strip(job.block) && job.kernel_y == 0)) return box;
  // The rows that it shares with the sub-kernel or the strips above are there already.
  if (job.kernel_y != 0) {
    placed.kernel_y -= extent_;
  } else {
    placed.block.y = block_top(job.block);
    placed.block.height = job.block.y - placed.block.y;
  }
  const Box above = JobPlan::input_box(placed);
  const int top = above.empty() ? box.y : std::max(box.y, above.y + above.height);
  box.height -= top - box.y;
  box.y = top;
  return box;
}

Box JobCosts::second_input_box(const Job& job) const {
  Box box = ifm2_box(*op_, job.block);
  if (op_->kind == OpKind::MatMul) {
    box.c = job.slice;
    box.depth = channels(job);
    return box;
  }
  // Preloaded accumulators are read once for a block.
  return job.first_of_block() ? box : Box{};
}

Cycle JobCosts::fill_cycles(const FeatureMap& map, const Box& box) const {
  if (box.empty()) return 0;
  const std::int64_t beats =
      box.pixels() * ceil_div(box.depth * element_bytes(map.type), kBrickDepth);
  return std::min(beats, ceil_div(beats * kMacsPerInputBeat, config_.macs));
}

MacCost JobCosts::mac_cost(const Job& job) const {
  const KernelOperation& op = *op_;
  const Box& box = job.block;
  const int job_taps = taps(job.kernel_y, job.kernel_x);
  const std::uint64_t groups = ceil_div(box.depth, micro_block_.depth);
  const std::uint64_t micro_blocks =
      groups * ceil_div(box.height, micro_block_.height) * ceil_div(box.width, micro_block_.width);
  const bool reduces = reduces_depth(op.kind);
  const int lane_channels = !reduces ? 1 : op.sparse_weights ? 2 * kLaneChannels : kLaneChannels;
  int steps = job_taps * (reduces ? ceil_div(channels(job), lane_channels) : 1);

  MacCost cost;
  cost.slots = micro_blocks * steps * micro_block_.elements() * lane_channels;
  // Wider values take a turn for each of their bytes.
  steps *=
      element_bytes(op.ifm.type) * (op.kind == OpKind::MatMul ? element_bytes(op.ifm2.type) : 1);
  cost.array_cycles = micro_blocks * steps;
  if (first_strip(box)) cost.hazard_cycles = constant(kJobCycles);
  if (!has_weights(op.kind)) return cost;

  // Each strip of a block takes its share of the block's weights.
  const std::uint64_t weights =
      groups * micro_block_.depth * padded_weights(job_taps, channels(job));
  const int top = block_top(box);
  const int rows = block_bottom(box) - top;
  cost.weight_steps = weights * (box.y + box.height - top) / rows - weights * (box.y - top) / rows;
  cost.decoder_cycles = whole_cycles(cycles_per_weight_ * static_cast<double>(cost.weight_steps));
  return cost;
}

Cycle JobCosts::output_cycles(const Box& block) const {
  const std::int64_t elements = block.pixels() * round_up(block.depth, kOutputChannels);
  const Cycle beats = block.pixels() * ceil_div(block.depth, kBrickDepth);
  return std::max(whole_cycles(cycles_per_output_ * static_cast<double>(elements)), beats) +
         (last_strip(block) ? constant(kOutputBlockCycles) : 0);
}

}  // namespace npusim::sim::u85
