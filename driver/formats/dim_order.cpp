#include "driver/formats/dim_order.h"

#include <cstring>

namespace npusim::driver {
namespace {

// Calls visit(byte in memory, byte in row-major order) for each element.
template <typename Visit>
void for_each_stored_element(const ModelTensor& tensor, const Visit& visit) {
  if (tensor.bytes() == 0) return;
  const std::size_t rank = tensor.shape.size();
  const int size = element_bytes(tensor.type);
  Shape strides(rank, size);
  for (std::size_t axis = rank - 1; axis > 0; --axis) {
    strides[axis - 1] = strides[axis] * tensor.shape[axis];
  }
  Shape coordinate(rank);
  std::int64_t offset = 0;
  for (std::uint64_t stored = 0, end = tensor.bytes(); stored < end; stored += size) {
    visit(stored, offset);
    for (std::size_t place = rank; place-- > 0;) {
      const int axis = tensor.dim_order[place];
      offset += strides[axis];
      if (++coordinate[axis] < tensor.shape[axis]) break;
      offset -= strides[axis] * tensor.shape[axis];
      coordinate[axis] = 0;
    }
  }
}

}  // namespace

Shape shape_in_memory(const ModelTensor& tensor) {
  Shape shape = tensor.shape;
  for (std::size_t i = 0; i < tensor.dim_order.size(); ++i) {
    shape[i] = tensor.shape[tensor.dim_order[i]];
  }
  return shape;
}

Bytes to_memory_order(const ModelTensor& tensor, Bytes row_major) {
  if (tensor.dim_order.empty()) return row_major;
  Bytes stored(row_major.size());
  for_each_stored_element(tensor, [&](std::uint64_t to, std::int64_t from) {
    std::memcpy(&stored[to], &row_major[from], element_bytes(tensor.type));
  });
  return stored;
}

Bytes from_memory_order(const ModelTensor& tensor, Bytes stored) {
  if (tensor.dim_order.empty()) return stored;
  Bytes row_major(stored.size());
  for_each_stored_element(tensor, [&](std::uint64_t from, std::int64_t to) {
    std::memcpy(&row_major[to], &stored[from], element_bytes(tensor.type));
  });
  return row_major;
}

}  // namespace npusim::driver
