#pragma once

#include "model/base/integers.h"
#include "model/base/unaligned.h"
#include "model/core/input_extent.h"
#include "model/datapath/plan.h"

namespace npusim {

// Reads the input windows of a gathered block, one value at a time.
class WindowReader {
 public:
  enum class Cell { Padding, InsertedZero, Data };

  WindowReader(const KernelPlan& plan, const Block& block)
      : plan_(plan),
        block_(block),
        window_(plan.op.window),
        size_(element_bytes(plan.coding.type)),
        rows_(input_rows(plan.op.ofm.shape, window_)),
        columns_(input_columns(plan.op.ofm.shape, window_)) {}

  Cell cell(int y, int x, int tap_y, int tap_x) const {
    const int u = y * window_.stride_y + tap_y * window_.dilation_y - window_.pad_top;
    const int v = x * window_.stride_x + tap_x * window_.dilation_x - window_.pad_left;
    if (u < 0 || u >= rows_ || v < 0 || v >= columns_) return Cell::Padding;
    return window_.upscale == Upscale::Zeros && (u | v) % 2 != 0 ? Cell::InsertedZero : Cell::Data;
  }

  // The value of a data cell, less the zero point.
  std::int64_t value(int y, int x, int tap_y, int tap_x, int c) const {
    const std::int64_t index =
        block_.tile.index((y - block_.box.y) * window_.stride_y + tap_y * window_.dilation_y,
                          (x - block_.box.x) * window_.stride_x + tap_x * window_.dilation_x, c);
    return load_integer(block_.input.data() + index * size_, plan_.coding.type) - plan_.coding.zero;
  }

  // The taps of one output that are not padding.
  int count(int y, int x) const {
    return taps_inside(y * window_.stride_y - window_.pad_top, window_.taps_y(), window_.dilation_y,
                       rows_) *
           taps_inside(x * window_.stride_x - window_.pad_left, window_.taps_x(),
                       window_.dilation_x, columns_);
  }

 private:
  static int taps_inside(int first, int taps, int dilation, int extent) {
    const int begin = ceil_div(std::max(0, -first), dilation);
    const int end = std::min(taps, ceil_div(std::max(0, extent - first), dilation));
    return std::max(0, end - begin);
  }

  const KernelPlan& plan_;
  const Block& block_;
  const Window& window_;
  int size_;
  int rows_;  // of the upscaled input
  int columns_;
};

}  // namespace npusim
