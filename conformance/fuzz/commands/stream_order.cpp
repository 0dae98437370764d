#include <algorithm>

#include "conformance/fuzz/commands/scalar_npu.h"

namespace npusim::conformance {
namespace {

struct SubKernelTap {
  int position = 0;  // within its sub-kernel
  int tap = -1;      // within the whole kernel; -1 for padding
};

int padded_to(int value, int multiple) { return (value + multiple - 1) / multiple * multiple; }

std::vector<SubKernelTap> sub_kernel_taps(const KernelOperation& op, int multiple) {
  const Window& w = op.window;
  const int most_rows = op.sub_kernel_extent / w.dilation_y;
  const int most_columns = op.sub_kernel_extent / w.dilation_x;
  std::vector<SubKernelTap> taps;
  for (int top = 0; top < w.taps_y(); top += most_rows) {
    for (int left = 0; left < w.taps_x(); left += most_columns) {
      const int columns = std::min(most_columns, w.taps_x() - left);
      const int count = std::min(most_rows, w.taps_y() - top) * columns;
      for (int i = 0; i < padded_to(count, multiple); ++i) {
        const int tap = (top + i / columns) * w.taps_x() + left + i % columns;
        taps.push_back({i, i < count ? tap : -1});
      }
    }
  }
  return taps;
}

}  // namespace

std::vector<std::int16_t> weights_in_stream_order(const NpuConfig& config,
                                                  const KernelOperation& op,
                                                  const PlainWeights& weights, int core) {
  const bool depthwise = op.kind == OpKind::Depthwise;
  const bool part_kernel = !depthwise && op.weight_order == WeightOrder::PartKernel;
  const bool wide = element_bytes(op.ifm.type) == 2;
  const int slice = part_kernel || wide ? 16 : 32;
  const int depth = depthwise ? 1 : op.ifm.shape.depth;
  const int padded_depth = depthwise ? 1 : padded_to(depth, part_kernel ? 8 : slice);
  const int group = config.micro_block.depth;
  const int channels = (op.ofm.shape.depth - core + op.cores - 1) / op.cores;
  const int block = (op.block.depth - core + op.cores - 1) / op.cores;
  const std::int64_t taps_in_all = op.window.taps_y() * op.window.taps_x();
  const std::vector<SubKernelTap> taps =
      sub_kernel_taps(op, depthwise || (part_kernel && !wide) ? 4 : (part_kernel ? 2 : 1));

  std::vector<std::int16_t> stream;
  const auto add_group = [&](int first, int end, const SubKernelTap& tap, int first_input) {
    for (int own = first; own < first + group; ++own) {
      for (int i = first_input; i < std::min(first_input + 8, padded_depth); ++i) {
        const bool real = own < end && tap.tap >= 0 && i < depth;
        const std::int64_t channel = own * op.cores + core;
        stream.push_back(real ? weights.at((channel * taps_in_all + tap.tap) * depth + i) : 0);
      }
    }
  };
  // One sub-kernel of one slice of one block.
  const auto add_job = [&](int first, int end, int input, auto first_tap, auto end_tap) {
    const int input_end = std::min(input + slice, padded_depth);
    const int outer_step = part_kernel ? 8 : slice;
    for (int outer = input; outer < input_end; outer += outer_step) {
      for (int own = first; own < end; own += group) {
        for (auto tap = first_tap; tap != end_tap; ++tap) {
          for (int i = outer; i < std::min(outer + outer_step, input_end); i += 8) {
            add_group(own, end, *tap, i);
          }
        }
      }
    }
  };
  for (int first = 0; first < channels; first += block) {
    for (int input = 0; input < depth; input += slice) {
      for (auto tap = taps.begin(); tap != taps.end();) {
        const auto next = std::find_if(tap + 1, taps.end(),
                                       [](const SubKernelTap& t) { return t.position == 0; });
        add_job(first, std::min(first + block, channels), input, tap, next);
        tap = next;
      }
    }
  }
  return stream;
}

}  // namespace npusim::conformance
