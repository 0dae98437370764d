// The order in which the hardware consumes decoded weights.
#pragma once

#include <npusim/model/operation.h>

#include <algorithm>
#include <cstdint>

#include "model/base/integers.h"
#include "model/core/weight_source.h"
#include "model/u55/jobs.h"

namespace npusim::u55 {

// Everything that the order depends on.
struct WeightGeometry {
  bool depthwise = false;
  WeightOrder order = WeightOrder::DepthFirst;
  int ofm_depth = 1;
  int ifm_depth = 1;  // 1 for depthwise
  int taps_y = 1;
  int taps_x = 1;
  int sub_kernel_y = 8;  // in taps
  int sub_kernel_x = 8;
  int block_depth = 8;
  int micro_block_depth = 8;
  int ifm_bytes = 1;
  int cores = 1;

  static WeightGeometry of(const NpuConfig& config, const KernelOperation& op);

  int core_channels(int core) const { return (ofm_depth + cores - 1 - core) / cores; }
  int core_block_depth(int core) const { return (block_depth + cores - 1 - core) / cores; }
  int slice_depth() const { return full_slice_depth(order, ifm_bytes); }
  // A sub-kernel's taps are padded to a multiple of this.
  int tap_multiple() const {
    if (depthwise) return 4;
    return order == WeightOrder::PartKernel ? 4 / std::min(ifm_bytes, 2) : 1;
  }
  // The length of a core's decoded stream, padding included.
  std::uint64_t stream_length(int core) const;
  bool operator==(const WeightGeometry&) const = default;
};

namespace weight_order_detail {

// One sub-kernel of one input slice of one output block.
struct Job {
  int block_begin, block_end;  // in the core's own numbering
  int slice_begin, slice_end;
  int tap_y, tap_x, taps_y, taps_x;
};

template <typename Visit>
void visit_job(const WeightGeometry& g, int core, const Job& job, Visit& visit) {
  const int length = g.depthwise ? 1 : 8;
  const bool depth_first = !g.depthwise && g.order == WeightOrder::DepthFirst;
  const int inner_depth = depth_first ? g.slice_depth() : length;
  const int taps = job.taps_y * job.taps_x;
  const int padded_taps = round_up(taps, g.tap_multiple());
  for (int outer = job.slice_begin; outer < job.slice_end; outer += inner_depth) {
    for (int group = job.block_begin; group < job.block_end; group += g.micro_block_depth) {
      for (int tap = 0; tap < padded_taps; ++tap) {
        const int tap_y = job.tap_y + tap / job.taps_x;
        const int tap_x = job.tap_x + tap % job.taps_x;
        for (int ifm_c = outer; ifm_c < outer + inner_depth; ifm_c += length) {
          const int valid = tap < taps ? std::clamp(g.ifm_depth - ifm_c, 0, length) : 0;
          for (int c = group; c < group + g.micro_block_depth; ++c) {
            visit(WeightRun{c * g.cores + core, tap_y, tap_x, ifm_c, c < job.block_end ? valid : 0,
                            length});
          }
        }
      }
    }
  }
}

}  // namespace weight_order_detail

// Calls visit(WeightRun) for the whole of a core's stream, in order.
template <typename Visit>
void for_each_weight_run(const WeightGeometry& g, int core, Visit&& visit) {
  const int channels = g.core_channels(core);
  const int block_depth = g.core_block_depth(core);
  for (int block = 0; block < channels; block += block_depth) {
    for (int slice = 0; slice < g.ifm_depth; slice += g.slice_depth()) {
      for (int y = 0; y < g.taps_y; y += g.sub_kernel_y) {
        for (int x = 0; x < g.taps_x; x += g.sub_kernel_x) {
          weight_order_detail::visit_job(
              g, core,
              {block, std::min(channels, block + block_depth), slice,
               std::min(g.ifm_depth, slice + g.slice_depth()), y, x,
               std::min(g.sub_kernel_y, g.taps_y - y), std::min(g.sub_kernel_x, g.taps_x - x)},
              visit);
        }
      }
    }
  }
}

}  // namespace npusim::u55
