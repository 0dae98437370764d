// No register gives the input's size: it follows from the OFM and the window. Both are in upscaled
// units, without the padding.
#pragma once

#include <npusim/model/operation.h>

#include <algorithm>

namespace npusim {

inline int input_rows(const Shape3& ofm, const Window& w) {
  return std::max(0, (ofm.height - 1) * w.stride_y + w.height - w.pad_top - w.pad_bottom);
}

inline int input_columns(const Shape3& ofm, const Window& w) {
  return std::max(0, (ofm.width - 1) * w.stride_x + w.width - w.pad_left - w.pad_right);
}

}  // namespace npusim
