// The order in which the hardware consumes decoded weights. Source: Vela's streams.
#pragma once

#include <npusim/model/operation.h>

#include <algorithm>
#include <cstdint>
#include <vector>

#include "model/base/integers.h"
#include "model/core/weight_source.h"

namespace npusim::u85 {

// Everything that the order depends on.
struct WeightGeometry {
  // A position in the kernel, in taps. Padding has a negative one.
  struct Tap {
    int y = -1;
    int x = -1;
  };

  bool depthwise = false;
  int ofm_depth = 1;
  int ifm_depth = 1;  // 1 for depthwise, as are the slice and the group
  int taps_y = 1;
  int taps_x = 1;
  int sub_kernel_y = 8;  // in taps
  int sub_kernel_x = 8;
  int stride_y = 1;  // 1 for the depth-first order, which ignores it
  int stride_x = 1;
  int block_depth = 8;
  int micro_block_depth = 8;
  int decoders = 1;
  int slice = 1;         // input channels of a job
  int group = 1;         // input channels of one pass over a sub-kernel's taps
  int run = 1;           // input channels that follow each other in the stream
  int tap_multiple = 1;  // a sub-kernel's taps are padded to a multiple of this,
  int extra_taps = 0;    // and so many more follow each multiple

  static WeightGeometry of(const NpuConfig& config, const KernelOperation& op);

  int slice_depth() const { return slice; }
  int padded_taps(int taps) const {
    return ceil_div(taps, tap_multiple) * (tap_multiple + extra_taps);
  }
  // The taps of the sub-kernel whose corner is (y, x), with its padding.
  std::vector<Tap> sub_kernel_taps(int y, int x) const;
  // The length of each decoder's stream, padding included.
  std::uint64_t stream_length() const;
};

namespace weight_order_detail {

// Each decoder takes four output channels of a micro-block in turn.
inline constexpr int kChannelsPerTurn = 4;

// One micro-block of output channels for one group of input channels.
template <typename Visit>
void visit_micro_block(const WeightGeometry& g, int decoder,
                       const std::vector<WeightGeometry::Tap>& taps, int group, int first_channel,
                       Visit& visit) {
  const int length = std::min(g.run, 8);
  const int end = first_channel + g.micro_block_depth;
  for (const auto [y, x] : taps) {
    for (int run = group; run < group + g.group; run += g.run) {
      for (int turn = first_channel + kChannelsPerTurn * decoder; turn < end;
           turn += kChannelsPerTurn * g.decoders) {
        for (int c = turn; c < turn + kChannelsPerTurn; ++c) {
          for (int ifm_c = run; ifm_c < run + g.run; ifm_c += length) {
            const bool real = y >= 0 && c < g.ofm_depth;
            visit(WeightRun{c, y, x, ifm_c, real ? std::clamp(g.ifm_depth - ifm_c, 0, length) : 0,
                            length});
          }
        }
      }
    }
  }
}

}  // namespace weight_order_detail

// Calls visit(WeightRun) for the whole of a decoder's stream, in order.
template <typename Visit>
void for_each_weight_run(const WeightGeometry& g, int decoder, Visit&& visit) {
  std::vector<std::vector<WeightGeometry::Tap>> sub_kernels;
  for (int x = 0; x < g.taps_x; x += g.sub_kernel_x) {
    for (int y = 0; y < g.taps_y; y += g.sub_kernel_y)
      sub_kernels.push_back(g.sub_kernel_taps(y, x));
  }
  const int slices = ceil_div(g.ifm_depth, g.slice);
  for (int block = 0; block < g.ofm_depth; block += g.block_depth) {
    const int block_end = std::min(g.ofm_depth, block + g.block_depth);
    // Every other block goes through the slices backwards, and so starts with the one in the
    // buffer.
    const bool backwards = block / g.block_depth % 2 != 0;
    for (int step = 0; step < slices; ++step) {
      const int first = (backwards ? slices - 1 - step : step) * g.slice;
      for (const auto& taps : sub_kernels) {
        for (int group = first; group < std::min(g.ifm_depth, first + g.slice); group += g.group) {
          for (int c = block; c < block_end; c += g.micro_block_depth) {
            weight_order_detail::visit_micro_block(g, decoder, taps, group, c, visit);
          }
        }
      }
    }
  }
}

}  // namespace npusim::u85
