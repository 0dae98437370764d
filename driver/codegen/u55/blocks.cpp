// The choice of an OFM block. A large block reads its weights and the input's halo fewer times, but
// must fit SHRAM. So this lists every block that cuts the OFM in a different way and fits, with
// each weight order. For each it estimates how long the MAC array, the decoder, the reads and the
// writes would take alone, and ranks by the slowest of them plus the overheads.
#include "driver/codegen/u55/blocks.h"

#include <fmt/format.h>
#include <npusim/model/error.h>

#include <algorithm>

#include "model/base/integers.h"
#include "model/core/geometry.h"
#include "model/u55/shram.h"

namespace npusim::driver::u55 {
namespace {

using npusim::u55::allocate_shram;
using npusim::u55::ifm_block;
using npusim::u55::kMaxBlock;

// The estimate's weights. They were chosen for how well they rank blocks, and are no hardware
// facts.
constexpr double kJobCycles = 24;               // to start one job
constexpr double kWeightsPerCycle = 8;          // that the decoder gives
constexpr double kSlowMemoryFactor = 8;         // flash against SRAM
constexpr double kOutputCyclesPerMac = 32;      // over the MACs, the cycles for one output
constexpr double kInterferenceShare = 1.0 / 8;  // of each stage's time that the others lose

constexpr int kChannelsPerStep = 8;

// A block ends on a brick's edge unless it holds the whole depth.
std::vector<int> block_depths(const NpuConfig& config, int depth) {
  std::vector<int> depths = block_extents(depth, kBrickDepth, kMaxBlock.depth);
  depths.back() = std::min(depths.back(), round_up(depth, config.micro_block.depth));
  return depths;
}

void check_block_shape(const NpuConfig& config, const Shape3& block, int ofm_depth) {
  const Shape3& micro = config.micro_block;
  const auto legal = [](int extent, int step, int limit) {
    return extent >= step && extent <= limit && extent % step == 0;
  };
  if (!legal(block.height, micro.height, kMaxBlock.height) ||
      !legal(block.width, micro.width, kMaxBlock.width) ||
      !legal(block.depth, block.depth < ofm_depth ? kBrickDepth : micro.depth, kMaxBlock.depth)) {
    throw Error(fmt::format(
        "block {}x{}x{} is illegal on {}: it must be a multiple of {}x{}x{}, at most {}x{}x{}, and "
        "16 n channels deep unless it holds all {}",
        block.height, block.width, block.depth, config.name(), micro.height, micro.width,
        micro.depth, kMaxBlock.height, kMaxBlock.width, kMaxBlock.depth, ofm_depth));
  }
}

// Steps of the MAC array for one micro-block. Each takes one tap of 8 channels.
double mac_steps(const KernelOperation& op) {
  const int taps = op.window.taps_y() * op.window.taps_x();
  if (is_elementwise(op.kind)) return 0;
  if (!reduces_depth(op.kind)) return round_up(taps, 4);
  if (op.weight_order == WeightOrder::PartKernel) {
    return 1.0 * round_up(taps, 4) * ceil_div(op.ifm.shape.depth, 8);
  }
  return 4.0 * taps * ceil_div(op.ifm.shape.depth, 32);
}

// A rough count that only ranks blocks; a timed device gives the real one. Weights that are not
// prefetched are taken to come from slow memory.
double estimate_cycles(const NpuConfig& config, const KernelOperation& op, bool prefetched) {
  const Shape3& ofm = op.ofm.shape;
  const Shape3& micro = config.micro_block;
  const Shape3 counts = BlockGrid(op).counts();
  const double tiles = 1.0 * counts.height * counts.width;
  const Shape3 input = ifm_block(config, op);
  const double slices = reduces_depth(op.kind) ? ceil_div(op.ifm.shape.depth, input.depth) : 1;
  const double blocks = tiles * counts.depth;

  const double steps = mac_steps(op) * ceil_div(ofm.depth, micro.depth * config.cores);
  const double macs = steps * ceil_div(ofm.height, micro.height) *
                      ceil_div(ofm.width, micro.width) * element_bytes(op.ifm.type);
  const double decoding = op.kind == OpKind::Conv
                              ? tiles * steps * micro.depth * kChannelsPerStep / kWeightsPerCycle
                              : 0;
  const double weight_bytes =
      !has_weights(op.kind)
          ? 0
          : tiles * ofm.depth *
                (kScaleRecordBytes + 1.0 * op.window.taps_y() * op.window.taps_x() *
                                         (op.kind == OpKind::Conv ? op.ifm.shape.depth : 1));
  const double input_bytes =
      blocks * slices * (op.reads_ifm2() ? 2 : 1) * std::min(input.height, op.ifm.shape.height) *
      std::min(input.width, op.ifm.shape.width) * pixel_bytes(config, op.ifm, input.depth);
  const double reading = (input_bytes + (prefetched ? weight_bytes : 0)) / config.axi_beat_bytes;
  const double slow_reading =
      prefetched ? 0 : weight_bytes * kSlowMemoryFactor / config.axi_beat_bytes;
  const double writing =
      1.0 * ofm.height * ofm.width * counts.depth *
      std::max(pixel_bytes(config, op.ofm, op.block.depth) / config.axi_beat_bytes,
               kOutputCyclesPerMac * std::min(op.block.depth, ofm.depth) / config.macs);

  // The stages overlap but for the first job's input and the last block's output, and each
  // hinders the others a little.
  return std::max({macs, decoding, reading, slow_reading, writing}) +
         (decoding + reading + slow_reading + writing) * kInterferenceShare +
         blocks * slices * kJobCycles + reading / (blocks * slices) + writing / blocks;
}

}  // namespace

std::vector<BlockChoice> ranked_blocks(const NpuConfig& config, KernelOperation op,
                                       const Schedule& schedule) {
  const Shape3& ofm = op.ofm.shape;
  const Shape3& micro = config.micro_block;
  std::vector<int> heights = block_extents(ofm.height, micro.height, kMaxBlock.height);
  std::vector<int> widths = block_extents(ofm.width, micro.width, kMaxBlock.width);
  std::vector<int> depths = block_depths(config, ofm.depth);
  if (const std::optional<Shape3>& block = schedule.block) {
    check_block_shape(config, *block, ofm.depth);
    heights = {std::min(block->height, round_up(ofm.height, micro.height))};
    widths = {std::min(block->width, round_up(ofm.width, micro.width))};
    depths = {std::min(block->depth, round_up(ofm.depth, micro.depth))};
  }
  std::vector<BlockChoice> choices;
  for (const WeightOrder order : weight_orders(op, schedule)) {
    op.weight_order = order;
    for (const int depth : depths) {
      for (const int height : heights) {
        for (const int width : widths) {
          op.block = {height, width, depth};
          if (!allocate_shram(config, op)) break;
          choices.push_back({op.block, order, estimate_cycles(config, op, schedule.prefetch)});
        }
      }
    }
  }
  std::ranges::stable_sort(choices, {}, &BlockChoice::estimated_cycles);
  return choices;
}

void assign_block(const NpuConfig& config, const Schedule& schedule, KernelOperation& op) {
  const std::vector<BlockChoice> choices = ranked_blocks(config, op, schedule);
  if (choices.empty()) {
    const Shape3 block = schedule.block.value_or(config.micro_block);
    throw Error(fmt::format("a {}x{}x{} block of this {} exceeds the {} KiB of SHRAM of {}",
                            block.height, block.width, block.depth, to_string(op.kind),
                            config.shram_kib, config.name()));
  }
  op.block = choices.front().block;
  op.weight_order = choices.front().order;
  op.shram = *allocate_shram(config, op);
}

}  // namespace npusim::driver::u55
