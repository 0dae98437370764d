// Arithmetic on shapes and strides. Nothing here touches memory.
#pragma once

#include <npusim/driver/tensor.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

namespace npusim::driver {

// Both throw Error for a number of elements that cannot be addressed in bytes.
std::int64_t checked_product(std::int64_t a, std::int64_t b);
std::int64_t checked_sum(std::int64_t a, std::int64_t b);

inline int rank_of(const Shape& shape) { return static_cast<int>(shape.size()); }
// Refuses a negative size, too many elements and too high a rank.
void check_shape(std::string_view call, const Shape& shape);
// Also refuses negative strides, and lists of different lengths.
void check_strides(std::string_view call, const Shape& shape, const Shape& strides);
// Counts a negative dimension from the end. Rank 0 accepts 0 and -1.
int wrap_dim(std::string_view call, int dim, int rank);
// The same for a list, in which none may repeat.
std::vector<int> wrap_dims(std::string_view call, std::vector<int> dims, int rank);

Geometry row_major(Shape shape);
// For NCHW. As in PyTorch, a size of 0 makes the outer strides 0.
Geometry channels_last(const Shape& shape);
// Dense, with the dimensions in this order, outermost first.
Geometry dense_in_order(Shape shape, const std::vector<int>& order);
// The dimensions by falling stride. Those that address nothing keep their place.
std::vector<int> stride_order(const Geometry& geometry);
// Whether the strides agree wherever the size is not 1.
bool same_steps(const Geometry& a, const Geometry& b);
// The same, but all layouts of an empty shape are equal.
bool same_layout(const Geometry& a, const Geometry& b);
// Whether the elements fill one range, in any order.
bool is_dense(const Geometry& geometry);

// How far an index of one dimension lies from index 0, in elements.
std::int64_t offset_of_index(const Geometry& geometry, int dim, std::int64_t index);

// The elements from the lowest to one past the highest, of a view that is not empty.
struct ElementRange {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};
ElementRange reach_of(const Geometry& geometry);

// Visits each element's offset, in row-major order.
void for_each_offset(const Geometry& geometry, const std::function<void(std::int64_t)>& visit);
// Both are exact, and take time only if the views interleave.
bool overlaps_itself(const Geometry& geometry);
bool share_elements(const Geometry& a, const Geometry& b);

// The strides with which `shape` has the same elements in the same order, if there are any.
std::optional<Shape> strides_for_view(const Geometry& geometry, const Shape& shape);
Shape broadcast_shapes(std::string_view call, const Shape& a, const Shape& b);

// These take arguments that were checked. On a blocked dimension, `sliced` refuses what does not
// start a block and step by 1.
Geometry permuted(const Geometry& geometry, const std::vector<int>& dims);
Geometry sliced(Geometry geometry, int dim, std::int64_t start, std::int64_t count,
                std::int64_t step = 1);
Geometry selected(Geometry geometry, int dim, std::int64_t index);
Geometry unsqueezed(Geometry geometry, int dim);
Geometry broadcast_to(Geometry geometry, const Shape& shape);

}  // namespace npusim::driver
