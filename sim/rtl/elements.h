#pragma once

#include "model/core/geometry.h"

namespace npusim::sim::cosim {

// Calls visit(y, x, c) in NHWC order.
template <typename Visit>
void for_each_element(const Box& box, Visit visit) {
  for (int y = box.y; y < box.y + box.height; ++y) {
    for (int x = box.x; x < box.x + box.width; ++x) {
      for (int c = box.c; c < box.c + box.depth; ++c) visit(y, x, c);
    }
  }
}

}  // namespace npusim::sim::cosim
