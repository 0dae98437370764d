// The choice of an OFM block, as for the U55: list the blocks that cut the OFM in different ways
// and fit the buffers, and rank them by a rough count of cycles. A schedule names no micro-block,
// so each block comes with the best of those that divide it.
#include "driver/codegen/u85/blocks.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <npusim/model/error.h>

#include <algorithm>
#include <array>
#include <set>
#include <string>

#include "model/base/integers.h"
#include "model/core/geometry.h"
#include "model/u85/hardware.h"
#include "model/u85/weight_order.h"

namespace npusim::driver::u85 {
namespace {

using npusim::u85::Hardware;
using npusim::u85::hardware_of;
using npusim::u85::ifm_slice_depth;
using npusim::u85::kMaxBlock;

// The estimate's weights. They only rank blocks, and are no hardware facts.
constexpr double kJobCycles = 16;               // to start one job
constexpr double kWeightsPerDecoderCycle = 8;   // that one decoder gives
constexpr double kSlowMemoryFactor = 4;         // external memory against SRAM
constexpr double kOutputCyclesPerMac = 64;      // over the MACs, the cycles for one output
constexpr double kInterferenceShare = 1.0 / 8;  // of each stage's time that the others lose

constexpr int kChainingSlots = 6;

bool uses_array(OpKind kind) { return !is_elementwise(kind) && !is_resize(kind); }

std::vector<Shape3> micro_blocks_for(const NpuConfig& config, const KernelOperation& op) {
  std::vector<Shape3> found;
  for (const Shape3& micro : hardware_of(config).micro_blocks()) {
    if (npusim::u85::suits(config, micro, op)) found.push_back(micro);
  }
  return found;
}

// What a block's sizes must be multiples of. A transposed axis that fills bricks comes in sixteens.
Shape3 granule_of(const KernelOperation& op, const Shape3& micro) {
  Shape3 granule = {is_resize(op.kind) ? 1 : micro.height, micro.width,
                    uses_array(op.kind) ? std::max(micro.depth, kBrickDepth) : kBrickDepth};
  const int innermost = stored_axes(op.ofm.axis_order)[2];
  if (op.ofm.layout == Layout::Nhcwb16 && innermost == 0) granule.height = kBrickDepth;
  if (op.ofm.layout == Layout::Nhcwb16 && innermost == 1) granule.width = kBrickDepth;
  return granule;
}

Shape3 largest_block(const KernelOperation& op, const Shape3& granule) {
  if (is_resize(op.kind)) return {1, kMaxBlock.width, kBrickDepth};
  if (op.ofm.mirror == Mirror::C) return {kMaxBlock.height, kMaxBlock.width, granule.depth};
  return op.ofm.rearranged() ? Shape3{kMaxBlock.height, kMaxBlock.width, kMaxBlock.width}
                             : kMaxBlock;
}

// The input of one job. The buffer is allocated in units of pixels by 16, 32 or 64 bytes, and a
// unit has as many bytes as a micro-block has pixels of 16.
Shape3 input_block(const NpuConfig& config, const KernelOperation& op) {
  const Window& window = op.window;
  const auto extent = [&](int block, int stride, int kernel) {
    const int upscaled = (block - 1) * stride + std::min(kernel, 8);
    return window.upscale == Upscale::None ? upscaled : upscaled / 2 + 1;
  };
  const int size = element_bytes(op.ifm.type);
  const int depth = ifm_slice_depth(config, op);
  const int unit_bytes = depth * size <= 16 ? 16 : depth * size <= 32 ? 32 : 64;
  const int pixels =
      std::max(config.micro_block.height * config.micro_block.width * 16 / unit_bytes, 1);
  const int columns = std::min(pixels, std::max(op.micro_block->width, pixels >= 8 ? 4 : 2));
  return {round_up(extent(op.block.height, window.stride_y, window.height), pixels / columns),
          round_up(extent(op.block.width, window.stride_x, window.width), columns),
          round_up(reduces_depth(op.kind) ? std::min(depth, op.ifm.shape.depth) : depth,
                   unit_bytes / size)};
}

// Source: the limits within which Vela chooses. `copies` of each buffer of the MAC array must fit.
bool fits_buffers(const NpuConfig& config, const KernelOperation& op, int copies) {
  const Hardware& hardware = hardware_of(config);
  const Shape3& block = op.block;
  const int size = element_bytes(op.ifm.type);
  if (uses_array(op.kind)) {
    return copies * npusim::u85::accumulator_demand(op) <= hardware.accumulator_bytes &&
           copies * input_block(config, op).elements() * size <= hardware.ifm_buffer_bytes;
  }
  if (block == granule_of(op, *op.micro_block)) return true;
  // A slot of the chaining buffer holds a resize's inputs, or an operand that is used again.
  const int slot_bricks = hardware.chaining_buffer_bytes / kChainingSlots / (kBrickDepth * size);
  if (is_resize(op.kind)) {
    return (block.width - 1) * op.resize_x.step <= (slot_bricks - 2) * op.resize_x.denominator;
  }
  const auto repeats = [&](int Shape3::*axis) {
    return (op.reads_ifm() && op.ifm.shape.*axis < op.ofm.shape.*axis) ||
           (op.reads_ifm2() && op.ifm2.shape.*axis < op.ofm.shape.*axis);
  };
  if (repeats(&Shape3::depth)) return block.height * block.width <= slot_bricks;
  if (repeats(&Shape3::height)) {
    return op.micro_block->height * block.width * ceil_div(block.depth, kBrickDepth) <= slot_bricks;
  }
  return block.width * block.depth * size <= hardware.output_buffer_bytes;
}

// What does not depend on the block's sizes.
struct Work {
  double mac_cycles = 0;
  double weights = 0;  // that one pass over the filter decodes, padding included
};

Work work_of(const NpuConfig& config, KernelOperation op) {
  if (!uses_array(op.kind)) return {};
  const Shape3& ofm = op.ofm.shape;
  const Shape3& micro = *op.micro_block;
  Work work;
  double terms = static_cast<double>(window_taps(op.window)) * round_up(ofm.depth, micro.depth) *
                 (reduces_depth(op.kind) ? op.ifm.shape.depth : 1);
  if (has_weights(op.kind)) {
    const auto geometry = npusim::u85::WeightGeometry::of(config, op);
    terms = work.weights = static_cast<double>(geometry.stream_length()) * geometry.decoders;
  }
  work.mac_cycles = terms * round_up(ofm.height, micro.height) * round_up(ofm.width, micro.width) *
                    element_bytes(op.ifm.type) / config.macs;
  return work;
}

double estimate_cycles(const NpuConfig& config, const KernelOperation& op, const Work& work,
                       bool prefetched) {
  const Hardware& hardware = hardware_of(config);
  const Shape3& ofm = op.ofm.shape;
  const Shape3 counts = BlockGrid(op).counts();
  const double tiles = 1.0 * counts.height * counts.width;
  const Shape3 input = uses_array(op.kind) ? input_block(config, op) : op.block;
  const double jobs = tiles * counts.depth *
                      (reduces_depth(op.kind) ? ceil_div(op.ifm.shape.depth, input.depth) : 1);
  const double bytes_per_cycle = hardware.sram_ports * config.axi_beat_bytes;

  const double decoding = tiles * work.weights / (kWeightsPerDecoderCycle * hardware.decoders);
  const double filter_bytes = !has_weights(op.kind) && op.kind != OpKind::MatMul
                                  ? 0
                                  : tiles * ofm.depth *
                                        static_cast<double>(window_taps(op.window)) *
                                        (reduces_depth(op.kind) ? op.ifm.shape.depth : 1);
  const double fetching = filter_bytes * (prefetched ? 1 : kSlowMemoryFactor) / bytes_per_cycle;
  const double reading = jobs * std::min(input.height, op.ifm.shape.height) *
                         std::min(input.width, op.ifm.shape.width) *
                         pixel_bytes(config, op.ifm, input.depth) / bytes_per_cycle;
  const double writing =
      1.0 * ofm.height * ofm.width * counts.depth *
      std::max(pixel_bytes(config, op.ofm, op.block.depth) / bytes_per_cycle,
               kOutputCyclesPerMac * std::min(op.block.depth, ofm.depth) / config.macs);

  // The stages overlap but for the first job's input and the last block's output.
  return std::max({work.mac_cycles, decoding, fetching, reading, writing}) +
         (work.mac_cycles + decoding + fetching + reading + writing) * kInterferenceShare +
         jobs * kJobCycles + reading / jobs + writing / (tiles * counts.depth);
}

struct Candidate {
  BlockChoice choice;
  Shape3 micro_block;
};

// The sizes to try along each axis, or none if the schedule's block is no multiple of the granule.
std::array<std::vector<int>, 3> sizes_to_try(const KernelOperation& op, const Schedule& schedule) {
  const Shape3& ofm = op.ofm.shape;
  const Shape3 granule = granule_of(op, *op.micro_block);
  const Shape3 most = largest_block(op, granule);
  std::array<std::vector<int>, 3> sizes;
  int index = 0;
  for (const auto axis : {&Shape3::height, &Shape3::width, &Shape3::depth}) {
    std::vector<int>& along = sizes.at(index++);
    if (!schedule.block) {
      along = block_extents(ofm.*axis, granule.*axis, most.*axis);
      continue;
    }
    const int wanted = (*schedule.block).*axis;
    const bool holds_all_channels =
        axis == &Shape3::depth && wanted >= ofm.depth && wanted % 4 == 0;
    if (wanted < 1 || wanted > most.*axis || (wanted % granule.*axis != 0 && !holds_all_channels)) {
      return {};
    }
    along = {round_up(std::min(wanted, ofm.*axis), granule.*axis)};
  }
  return sizes;
}

std::vector<Candidate> candidates_for(const NpuConfig& config, KernelOperation op,
                                      const Schedule& schedule, int copies) {
  std::vector<Candidate> found;
  for (const Shape3& micro : micro_blocks_for(config, op)) {
    op.micro_block = micro;
    const auto [heights, widths, depths] = sizes_to_try(op, schedule);
    for (const WeightOrder order : weight_orders(op, schedule)) {
      op.weight_order = order;
      const Work work = work_of(config, op);
      for (const int depth : depths) {
        for (const int height : heights) {
          for (const int width : widths) {
            op.block = {height, width, depth};
            if (!fits_buffers(config, op, copies)) break;
            found.push_back(
                {{op.block, order, estimate_cycles(config, op, work, schedule.prefetch)}, micro});
          }
        }
      }
    }
  }
  return found;
}

// Two copies let the units work side by side. One is for a block that is asked for, or the last
// resort.
std::vector<Candidate> candidates_for(const NpuConfig& config, const KernelOperation& op,
                                      const Schedule& schedule) {
  std::vector<Candidate> found = candidates_for(config, op, schedule, 2);
  return found.empty() ? candidates_for(config, op, schedule, 1) : found;
}

double cycles_of(const Candidate& candidate) { return candidate.choice.estimated_cycles; }

std::string sizes_text(const Shape3& shape) {
  return fmt::format("{}x{}x{}", shape.height, shape.width, shape.depth);
}

[[noreturn]] void refuse_block(const NpuConfig& config, KernelOperation op,
                               const Schedule& schedule) {
  std::vector<std::string> granules;
  Shape3 granule;
  for (const Shape3& micro : micro_blocks_for(config, op)) {
    op.micro_block = micro;
    granule = granule_of(op, micro);
    granules.push_back(sizes_text(granule));
    if (sizes_to_try(op, schedule)[0].empty()) continue;
    throw Error(fmt::format("a {} block of this {} exceeds the buffers of {}",
                            sizes_text(schedule.block.value_or(granule)), to_string(op.kind),
                            config.name()));
  }
  throw Error(fmt::format("block {} is illegal on {}: it must be a multiple of {}, and at most {}",
                          sizes_text(schedule.block.value_or(granule)), config.name(),
                          fmt::join(granules, " or "), sizes_text(largest_block(op, granule))));
}

}  // namespace

std::vector<BlockChoice> ranked_blocks(const NpuConfig& config, const KernelOperation& op,
                                       const Schedule& schedule) {
  std::vector<Candidate> candidates = candidates_for(config, op, schedule);
  std::ranges::stable_sort(candidates, {}, cycles_of);
  std::vector<BlockChoice> choices;
  std::set<std::array<int, 4>> listed;
  for (const auto& [choice, micro_block] : candidates) {
    const auto [height, width, depth] = choice.block;
    if (listed.insert({height, width, depth, static_cast<int>(choice.order)}).second) {
      choices.push_back(choice);
    }
  }
  return choices;
}

void assign_block(const NpuConfig& config, const Schedule& schedule, KernelOperation& op) {
  const std::vector<Candidate> candidates = candidates_for(config, op, schedule);
  if (candidates.empty()) refuse_block(config, op, schedule);
  const Candidate& best = *std::ranges::min_element(candidates, {}, cycles_of);
  op.block = best.choice.block;
  op.weight_order = best.choice.order;
  op.micro_block = best.micro_block;
}

}  // namespace npusim::driver::u85
