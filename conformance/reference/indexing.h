// Walking over row-major tensors.
#pragma once

#include <cstdint>

#include "conformance/reference/tensor.h"

namespace npusim::reference {

// Counts a negative axis from the end. Refuses one that the rank does not have.
int checked_axis(std::int64_t axis, int rank);
// The product of shape[begin] to shape[end - 1].
std::int64_t product_of(const Shape& shape, int begin, int end);

Shape broadcast_shape(const Shape& a, const Shape& b);
// Row-major strides, aligned to the right of `rank` axes. An axis of size 1 has stride 0.
Shape broadcast_strides(const Shape& shape, int rank);

inline std::int64_t offset_at(const Shape& coordinate, const Shape& strides) {
  std::int64_t offset = 0;
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    offset += coordinate[axis] * strides[axis];
  }
  return offset;
}

// Calls visit(flat index, coordinate) in row-major order.
template <typename Visit>
void for_each_coordinate(const Shape& shape, const Visit& visit) {
  Shape coordinate(shape.size(), 0);
  for (std::int64_t index = 0, count = count_of(shape); index < count; ++index) {
    visit(index, coordinate);
    for (std::size_t axis = shape.size(); axis-- > 0 && ++coordinate[axis] == shape[axis];) {
      coordinate[axis] = 0;
    }
  }
}

// Calls visit(index in the result, index in a, index in b) over the broadcast of two shapes.
template <typename Visit>
void for_each_pair(const Shape& a, const Shape& b, const Visit& visit) {
  if (a == b) {
    for (std::int64_t index = 0, count = count_of(a); index < count; ++index) {
      visit(index, index, index);
    }
    return;
  }
  const Shape shape = broadcast_shape(a, b);
  const Shape a_strides = broadcast_strides(a, static_cast<int>(shape.size()));
  const Shape b_strides = broadcast_strides(b, static_cast<int>(shape.size()));
  for_each_coordinate(shape, [&](std::int64_t index, const Shape& coordinate) {
    visit(index, offset_at(coordinate, a_strides), offset_at(coordinate, b_strides));
  });
}

}  // namespace npusim::reference
