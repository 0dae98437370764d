// Each blocked format is a padding, a split of axes and a transposition.
#include <numeric>

#include "conformance/reference/indexing.h"
#include "conformance/reference/logical/kernels.h"

namespace npusim::reference::logical {
namespace {

// Pads an axis to whole blocks, and makes it two: the block, and the place within it.
Tensor split_into_blocks(const Tensor& input, int axis, std::int64_t block) {
  Shape shape = input.shape();
  const std::int64_t blocks = (shape[axis] + block - 1) / block;
  Indices amounts(2 * shape.size());
  amounts[2 * axis + 1] = blocks * block - shape[axis];
  shape[axis] = block;
  shape.insert(shape.begin() + axis, blocks);
  return reshape(pad(input, amounts, nullptr, input.like()), shape, input.like());
}

}  // namespace

Tensor nhwc_to_nhcwb16(const Tensor& input) {
  return transpose(split_into_blocks(input, 3, 16), {0, 1, 3, 2, 4}, input.like());
}

Tensor nchw_to_nchwc(const Tensor& input, std::int64_t block) {
  return transpose(split_into_blocks(input, 1, block), {0, 1, 3, 4, 2}, input.like());
}

Tensor nchw_to_fractal_z(const Tensor& input) {
  const Tensor tiles = transpose(split_into_blocks(split_into_blocks(input, 1, 16), 0, 16),
                                 {2, 4, 5, 0, 1, 3}, input.like());
  return reshape(tiles, {product_of(tiles.shape(), 0, 3), tiles.shape()[3], 16, 16}, input.like());
}

Tensor matrices_to_fractal_nz(const Tensor& input) {
  const int rows = input.rank() - 2;
  const Tensor split = split_into_blocks(
      split_into_blocks(input, rows + 1, is_8_bit(input.type()) ? 32 : 16), rows, 16);
  Indices order(rows);
  std::iota(order.begin(), order.end(), 0);
  order.insert(order.end(), {rows + 2, rows, rows + 1, rows + 3});
  return transpose(split, order, input.like());
}

}  // namespace npusim::reference::logical
