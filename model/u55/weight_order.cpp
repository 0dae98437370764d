#include "model/u55/weight_order.h"

#include "model/base/integers.h"

namespace npusim::u55 {

WeightGeometry WeightGeometry::of(const NpuConfig& config, const KernelOperation& op) {
  const bool depthwise = op.kind == OpKind::Depthwise;
  return {.depthwise = depthwise,
          .order = depthwise ? WeightOrder::DepthFirst : op.weight_order,
          .ofm_depth = op.ofm.shape.depth,
          .ifm_depth = depthwise ? 1 : op.ifm.shape.depth,
          .taps_y = op.window.taps_y(),
          .taps_x = op.window.taps_x(),
          .sub_kernel_y = op.sub_kernel_extent / op.window.dilation_y,
          .sub_kernel_x = op.sub_kernel_extent / op.window.dilation_x,
          .block_depth = op.block.depth,
          .micro_block_depth = config.micro_block.depth,
          .ifm_bytes = element_bytes(op.ifm.type),
          .cores = op.cores};
}

std::uint64_t WeightGeometry::stream_length(int core) const {
  if (core_channels(core) == 0) return 0;
  const std::uint64_t outputs =
      sum_over_pieces(core_channels(core), core_block_depth(core),
                      [&](int channels) { return round_up(channels, micro_block_depth); });
  const std::uint64_t taps = sum_over_pieces(taps_y, sub_kernel_y, [&](int rows) {
    return sum_over_pieces(taps_x, sub_kernel_x,
                           [&](int columns) { return round_up(rows * columns, tap_multiple()); });
  });
  if (depthwise) return outputs * taps;
  return outputs * taps * round_up(ifm_depth, order == WeightOrder::DepthFirst ? slice_depth() : 8);
}

}  // namespace npusim::u55
