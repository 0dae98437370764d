#include "conformance/reference/indexing.h"

#include <string>

namespace npusim::reference {

int checked_axis(std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    throw Refusal("a tensor of " + std::to_string(rank) + " dimensions has no axis " +
                  std::to_string(axis));
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::int64_t product_of(const Shape& shape, int begin, int end) {
  return count_of(Shape(shape.begin() + begin, shape.begin() + end));
}

Shape broadcast_shape(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  auto size = result.end() - std::ssize(shorter);
  for (const std::int64_t other : shorter) {
    if (*size == 1) *size = other;
    if (other != *size && other != 1) {
      throw Refusal("the shapes " + describe(a) + " and " + describe(b) + " do not broadcast");
    }
    ++size;
  }
  return result;
}

Shape broadcast_strides(const Shape& shape, int rank) {
  Shape strides(rank, 0);
  std::int64_t stride = 1;
  for (std::size_t back = 1; back <= shape.size(); ++back) {
    const std::int64_t size = shape[shape.size() - back];
    if (size != 1) strides[rank - back] = stride;
    stride *= size;
  }
  return strides;
}

}  // namespace npusim::reference
