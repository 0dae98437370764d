#pragma once

#include <npusim/model/array.h>

#include <vector>

namespace npusim {

// The shape without its dimensions of size 1, which files may leave out.
inline Shape squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

}  // namespace npusim
