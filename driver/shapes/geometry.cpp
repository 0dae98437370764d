#include "driver/shapes/geometry.h"

#include <npusim/model/error.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "driver/shapes/refusal.h"
#include "model/base/strides.h"

namespace npusim::driver {
namespace {

constexpr std::int64_t kMaxElementOffset = INT64_MAX / 8;

bool is_blocked_dim(const Geometry& geometry, int dim) {
  return geometry.blocking && geometry.blocking->dim == dim;
}

void visit_offsets(const Geometry& geometry, int dim, std::int64_t offset,
                   const std::function<void(std::int64_t)>& visit) {
  if (dim == rank_of(geometry.shape)) return visit(offset);
  for (std::int64_t i = 0; i < geometry.shape[dim]; ++i) {
    visit_offsets(geometry, dim + 1, offset + offset_of_index(geometry, dim, i), visit);
  }
}

// A blocked dimension is two axes: within a block, and from block to block.
bool dimensions_nest(const Geometry& geometry) {
  std::vector<StridedAxis> axes;
  for (int dim = 0; dim < rank_of(geometry.shape); ++dim) {
    std::int64_t size = geometry.shape[dim];
    if (is_blocked_dim(geometry, dim)) {
      axes.push_back({1, std::min(size, geometry.blocking->size)});
      size = (size - 1) / geometry.blocking->size + 1;
    }
    axes.push_back({geometry.strides[dim], size});
  }
  return strides_nest(axes, 1);
}

Geometry without_broadcasts(Geometry geometry) {
  for (int dim = 0; dim < rank_of(geometry.shape); ++dim) {
    if (geometry.strides[dim] == 0 && !is_blocked_dim(geometry, dim)) geometry.shape[dim] = 1;
  }
  return geometry;
}

}  // namespace

void throw_refusal(fmt::string_view format, fmt::format_args arguments) {
  throw Error(fmt::vformat(format, arguments));
}

std::int64_t checked_product(std::int64_t a, std::int64_t b) {
  std::int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result) || result > kMaxElementOffset ||
      result < -kMaxElementOffset) {
    refuse_call("a size, stride or step overflows: {} * {} exceeds 2^60 elements", a, b);
  }
  return result;
}

std::int64_t checked_sum(std::int64_t a, std::int64_t b) {
  std::int64_t result = 0;
  if (__builtin_add_overflow(a, b, &result) || result > kMaxElementOffset ||
      result < -kMaxElementOffset) {
    refuse_call("a size or offset overflows: {} + {} exceeds 2^60 elements", a, b);
  }
  return result;
}

void check_shape(std::string_view call, const Shape& shape) {
  if (rank_of(shape) > kMaxRank) {
    refuse_call("{}: shape {} has rank {}, and the limit is {}", call, shape_string(shape),
                shape.size(), kMaxRank);
  }
  try {
    element_count(shape);
    row_major(shape);
  } catch (const Error& error) {
    refuse_call("{}: {}", call, error.what());
  }
}

void check_strides(std::string_view call, const Shape& shape, const Shape& strides) {
  check_shape(call, shape);
  if (strides.size() != shape.size()) {
    refuse_call("{}: shape {} and strides {} differ in length", call, shape_string(shape),
                shape_string(strides));
  }
  if (std::ranges::any_of(strides, [](auto s) { return s < 0 || s > kMaxElementOffset; })) {
    refuse_call("{}: strides {} must lie in 0 to 2^60", call, shape_string(strides));
  }
}

int wrap_dim(std::string_view call, int dim, int rank) {
  const int count = std::max(rank, 1);
  if (dim < -count || dim >= count) {
    refuse_call("{}: dim {} is outside the range {} to {}", call, dim, -count, count - 1);
  }
  return dim < 0 ? dim + count : dim;
}

std::vector<int> wrap_dims(std::string_view call, std::vector<int> dims, int rank) {
  for (auto dim = dims.begin(); dim != dims.end(); ++dim) {
    *dim = wrap_dim(call, *dim, rank);
    if (std::find(dims.begin(), dim, *dim) != dim) refuse_call("{}: dim {} repeats", call, *dim);
  }
  return dims;
}

Geometry row_major(Shape shape) {
  std::vector<int> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  return dense_in_order(std::move(shape), order);
}

Geometry channels_last(const Shape& shape) {
  return {shape, {shape[1] * shape[3] * shape[2], 1, shape[1] * shape[3], shape[1]}};
}

Geometry dense_in_order(Shape shape, const std::vector<int>& order) {
  Shape strides(shape.size());
  std::int64_t stride = 1;
  for (auto dim = order.rbegin(); dim != order.rend(); ++dim) {
    strides[*dim] = stride;
    stride = checked_product(stride, std::max<std::int64_t>(shape[*dim], 1));
  }
  return {std::move(shape), std::move(strides)};
}

std::vector<int> stride_order(const Geometry& geometry) {
  std::vector<int> order(geometry.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::vector<int> places = order;
  std::erase_if(places,
                [&](int dim) { return geometry.shape[dim] == 1 || geometry.strides[dim] == 0; });
  std::vector<int> sorted = places;
  std::ranges::sort(sorted, {}, [&](int dim) { return std::pair(-geometry.strides[dim], dim); });
  for (std::size_t i = 0; i < places.size(); ++i) order[places[i]] = sorted[i];
  return order;
}

bool same_steps(const Geometry& a, const Geometry& b) {
  if (a.shape != b.shape || a.blocking != b.blocking) return false;
  for (std::size_t dim = 0; dim < a.shape.size(); ++dim) {
    if (a.shape[dim] != 1 && a.strides[dim] != b.strides[dim]) return false;
  }
  return true;
}

bool same_layout(const Geometry& a, const Geometry& b) {
  return same_steps(a, b) ||
         (a.shape == b.shape && a.blocking == b.blocking && element_count(a.shape) == 0);
}

bool is_dense(const Geometry& geometry) {
  return same_layout(geometry, dense_in_order(geometry.shape, stride_order(geometry)));
}

std::int64_t offset_of_index(const Geometry& geometry, int dim, std::int64_t index) {
  const std::int64_t block = is_blocked_dim(geometry, dim) ? geometry.blocking->size : 1;
  return checked_sum(checked_product(index / block, geometry.strides[dim]), index % block);
}

ElementRange reach_of(const Geometry& geometry) {
  ElementRange range = {geometry.offset, checked_sum(geometry.offset, 1)};
  for (int dim = 0; dim < rank_of(geometry.shape); ++dim) {
    const std::int64_t last = offset_of_index(geometry, dim, geometry.shape[dim] - 1);
    std::int64_t& bound = last < 0 ? range.begin : range.end;
    bound = checked_sum(bound, last);
  }
  return range;
}

void for_each_offset(const Geometry& geometry, const std::function<void(std::int64_t)>& visit) {
  if (element_count(geometry.shape) > 0) visit_offsets(geometry, 0, geometry.offset, visit);
}

bool overlaps_itself(const Geometry& geometry) {
  const std::int64_t count = element_count(geometry.shape);
  if (count == 0 || dimensions_nest(geometry)) return false;
  const ElementRange range = reach_of(geometry);
  if (count > range.end - range.begin) return true;
  std::vector<bool> seen(range.end - range.begin);
  bool repeated = false;
  for_each_offset(geometry, [&](std::int64_t offset) {
    repeated |= seen[offset - range.begin];
    seen[offset - range.begin] = true;
  });
  return repeated;
}

bool share_elements(const Geometry& a, const Geometry& b) {
  if (element_count(a.shape) == 0 || element_count(b.shape) == 0) return false;
  const std::int64_t begin = std::max(reach_of(a).begin, reach_of(b).begin);
  const std::int64_t end = std::min(reach_of(a).end, reach_of(b).end);
  if (begin >= end) return false;
  std::vector<bool> in_a(end - begin);
  for_each_offset(without_broadcasts(a), [&](std::int64_t offset) {
    if (offset >= begin && offset < end) in_a[offset - begin] = true;
  });
  bool shared = false;
  for_each_offset(without_broadcasts(b), [&](std::int64_t offset) {
    shared |= offset >= begin && offset < end && in_a[offset - begin];
  });
  return shared;
}

// From the innermost dimension out, each new size takes its elements from a run of evenly spaced
// old ones. A run that the size does not divide has to continue into the next old dimension.
std::optional<Shape> strides_for_view(const Geometry& geometry, const Shape& shape) {
  if (shape == geometry.shape) return geometry.strides;
  if (element_count(shape) <= 1) return row_major(shape).strides;
  Shape strides(shape.size());
  int next = rank_of(geometry.shape) - 1;
  std::int64_t run = 1;
  std::int64_t stride = 1;
  for (int dim = rank_of(shape) - 1; dim >= 0; --dim) {
    for (; run % shape[dim] != 0; --next) {
      if (geometry.shape[next] == 1) continue;
      if (run == 1) stride = geometry.strides[next];
      if (geometry.strides[next] != stride * run) return std::nullopt;
      run *= geometry.shape[next];
    }
    strides[dim] = stride;
    stride *= shape[dim];
    run /= shape[dim];
  }
  return strides;
}

Shape broadcast_shapes(std::string_view call, const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (std::size_t i = 0; i < shorter.size(); ++i) {
    std::int64_t& size = result[result.size() - shorter.size() + i];
    if (size == 1) size = shorter[i];
    if (shorter[i] != 1 && shorter[i] != size) {
      refuse_call("{}: shapes {} and {} do not broadcast", call, shape_string(a), shape_string(b));
    }
  }
  return result;
}

Geometry permuted(const Geometry& geometry, const std::vector<int>& dims) {
  Geometry result = geometry;
  for (int dim = 0; dim < rank_of(geometry.shape); ++dim) {
    result.shape[dim] = geometry.shape[dims[dim]];
    result.strides[dim] = geometry.strides[dims[dim]];
    if (is_blocked_dim(geometry, dims[dim])) result.blocking->dim = dim;
  }
  return result;
}

Geometry sliced(Geometry geometry, int dim, std::int64_t start, std::int64_t count,
                std::int64_t step) {
  if (is_blocked_dim(geometry, dim) && (step != 1 || start % geometry.blocking->size != 0)) {
    refuse_call(
        "dim {} is stored in blocks of {}, which cannot express start {} with step {}; call "
        "contiguous() first",
        dim, geometry.blocking->size, start, step);
  }
  geometry.offset = checked_sum(geometry.offset, offset_of_index(geometry, dim, start));
  geometry.shape[dim] = count;
  geometry.strides[dim] = checked_product(geometry.strides[dim], step);
  return geometry;
}

Geometry selected(Geometry geometry, int dim, std::int64_t index) {
  geometry.offset = checked_sum(geometry.offset, offset_of_index(geometry, dim, index));
  geometry.shape.erase(geometry.shape.begin() + dim);
  geometry.strides.erase(geometry.strides.begin() + dim);
  if (is_blocked_dim(geometry, dim)) geometry.blocking.reset();
  if (geometry.blocking && geometry.blocking->dim > dim) --geometry.blocking->dim;
  return geometry;
}

Geometry unsqueezed(Geometry geometry, int dim) {
  const std::int64_t stride = dim == rank_of(geometry.shape)
                                  ? 1
                                  : checked_product(geometry.shape[dim], geometry.strides[dim]);
  geometry.shape.insert(geometry.shape.begin() + dim, 1);
  geometry.strides.insert(geometry.strides.begin() + dim, stride);
  if (geometry.blocking && geometry.blocking->dim >= dim) ++geometry.blocking->dim;
  return geometry;
}

Geometry broadcast_to(Geometry geometry, const Shape& shape) {
  while (geometry.shape.size() < shape.size()) geometry = unsqueezed(std::move(geometry), 0);
  for (int dim = 0; dim < rank_of(shape); ++dim) {
    if (geometry.shape[dim] == shape[dim]) continue;
    geometry.shape[dim] = shape[dim];
    geometry.strides[dim] = 0;
    if (is_blocked_dim(geometry, dim)) geometry.blocking.reset();
  }
  return geometry;
}

}  // namespace npusim::driver
