#include "model/u85/weight_order.h"

#include "model/u85/hardware.h"

namespace npusim::u85 {
namespace {

int extra_depthwise_taps(int macs, int ifm_bytes) {
  if (macs <= 256) return ifm_bytes == 1 ? 0 : 2;
  return macs == 512 ? 2 : 6;
}

}  // namespace

WeightGeometry WeightGeometry::of(const NpuConfig& config, const KernelOperation& op) {
  const int size = element_bytes(op.ifm.type);
  const bool sparse = op.sparse_weights;
  WeightGeometry g = {.depthwise = op.kind == OpKind::Depthwise,
                      .ofm_depth = op.ofm.shape.depth,
                      .taps_y = op.window.taps_y(),
                      .taps_x = op.window.taps_x(),
                      .sub_kernel_y = op.sub_kernel_extent / op.window.dilation_y,
                      .sub_kernel_x = op.sub_kernel_extent / op.window.dilation_x,
                      .stride_y = op.window.stride_y,
                      .stride_x = op.window.stride_x,
                      .block_depth = op.block.depth,
                      .micro_block_depth = micro_block_of(config, op).depth,
                      .decoders = hardware_of(config).decoders};
  if (g.depthwise) {
    g.tap_multiple = 10;
    g.extra_taps = extra_depthwise_taps(config.macs, size);
    return g;
  }
  g.ifm_depth = op.ifm.shape.depth;
  g.slice = g.group = ifm_slice_depth(config, op);
  g.run = sparse ? 16 : 8;
  if (op.weight_order == WeightOrder::DepthFirst) {
    g.stride_y = g.stride_x = 1;
  } else {
    g.group = size == 2 && !sparse ? 8 : 16;
    g.tap_multiple = size == 2 || sparse ? 10 : 5;
  }
  return g;
}

// The taps that read the same phase of a strided input come together. Within a phase, rows go left
// to right and right to left in turn.
std::vector<WeightGeometry::Tap> WeightGeometry::sub_kernel_taps(int y, int x) const {
  const int rows = std::min(sub_kernel_y, taps_y - y);
  const int columns = std::min(sub_kernel_x, taps_x - x);
  std::vector<Tap> taps(padded_taps(rows * columns));
  int count = 0;
  for (int phase = 0; phase < stride_y * stride_x; ++phase) {
    const int left = phase % stride_x;
    const int across = ceil_div(std::max(columns - left, 0), stride_x);
    for (int row = phase / stride_x; row < rows; row += stride_y) {
      const bool backwards = row / stride_y % 2 != 0;
      for (int step = 0; step < across; ++step, ++count) {
        const int column = left + (backwards ? across - 1 - step : step) * stride_x;
        taps[count + count / tap_multiple * extra_taps] = {y + row, x + column};
      }
    }
  }
  return taps;
}

std::uint64_t WeightGeometry::stream_length() const {
  const std::uint64_t taps = sum_over_pieces(taps_y, sub_kernel_y, [&](int rows) {
    return sum_over_pieces(taps_x, sub_kernel_x,
                           [&](int columns) { return padded_taps(rows * columns); });
  });
  return taps * round_up(ofm_depth, micro_block_depth) / decoders * round_up(ifm_depth, group);
}

}  // namespace npusim::u85
