#include "driver/graph/views.h"

#include <fmt/format.h>
#include <npusim/model/error.h>

#include <algorithm>
#include <cstdlib>

#include "model/base/strides.h"

namespace npusim::driver::graph {
namespace {

struct ViewAxis {
  std::int64_t size;
  std::int64_t stride;
};

// Innermost first, with neighbours that form one run merged.
std::vector<ViewAxis> merged_view_axes(const Geometry& geometry) {
  std::vector<ViewAxis> axes;
  for (std::size_t dim = geometry.shape.size(); dim-- > 0;) {
    const ViewAxis axis = {geometry.shape[dim], geometry.strides[dim]};
    if (axis.size == 1) continue;
    if (!axes.empty() && axis.stride == axes.back().size * axes.back().stride) {
      axes.back().size *= axis.size;
    } else {
      axes.push_back(axis);
    }
  }
  return axes;
}

}  // namespace

bool is_one_run(const Geometry& geometry) {
  if (element_count(geometry.shape) == 0) return true;
  const std::vector<ViewAxis> axes = merged_view_axes(geometry);
  return !geometry.blocking && (axes.empty() || (axes.size() == 1 && axes[0].stride == 1));
}

void check_view_bounds(const Geometry& geometry, std::int64_t elements) {
  const std::optional<Blocking>& blocking = geometry.blocking;
  if (geometry.strides.size() != geometry.shape.size() ||
      (blocking &&
       (blocking->size < 1 || blocking->dim < 0 || blocking->dim >= std::ssize(geometry.shape) ||
        geometry.strides[blocking->dim] < 0))) {
    throw Error("a view needs one stride for each dimension, and any blocking on one of them");
  }
  if (element_count(geometry.shape) == 0) return;
  std::vector<StridedAxis> axes;
  for (int dim = 0; dim < std::ssize(geometry.shape); ++dim) {
    const std::int64_t block = blocking && blocking->dim == dim ? blocking->size : 1;
    const std::int64_t blocks = (geometry.shape[dim] - 1) / block + 1;
    const bool blocks_overlap = blocks > 1 && geometry.strides[dim] < block;
    axes.push_back({geometry.strides[dim], blocks});
    axes.push_back({1, blocks_overlap ? block : (geometry.shape[dim] - 1) % block + 1});
  }
  // With runs of no length, the end is the last element.
  const auto [lowest, highest] = npusim::reach_of(axes, {geometry.offset, geometry.offset})
                                     .value_or(Reach{INT64_MIN, INT64_MAX});
  if (lowest < 0 || highest >= elements) {
    throw Error(fmt::format("a view of shape {}, strides {} and offset {} leaves its {} elements",
                            shape_string(geometry.shape), shape_string(geometry.strides),
                            geometry.offset, elements));
  }
}

std::optional<std::vector<int>> as_permutation(const Geometry& view, const Shape& shape) {
  if (view.blocking || view.offset != 0 || view.shape.size() != shape.size()) return std::nullopt;
  const Shape strides = row_major(shape).strides;
  std::vector<int> order;
  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    int source = 0;
    while (source < rank_of(shape) &&
           (shape[source] != view.shape[dim] || std::ranges::count(order, source) > 0 ||
            (shape[source] > 1 && strides[source] != view.strides[dim]))) {
      ++source;
    }
    if (source == rank_of(shape)) return std::nullopt;
    order.push_back(source);
  }
  return order;
}

void check_layout(const StoredLayout& layout, const Shape& shape) {
  check_view_bounds(layout.geometry, element_count(layout.physical_shape));
  if (layout.geometry.shape != shape || overlaps_itself(layout.geometry)) {
    throw Error(
        fmt::format("the layout does not hold each element of shape {} once", shape_string(shape)));
  }
}

// Outer positions are numbers whose digits are the inner indices. One step does it if no digit
// ever carries.
std::optional<Geometry> compose_views(const Geometry& inner, const Geometry& outer) {
  Geometry result = outer;
  if (is_one_run(inner) || element_count(outer.shape) == 0) {
    result.offset += inner.offset;
    return result;
  }
  if (outer.shape == inner.shape && is_one_run(outer)) return inner;
  if (const auto order = as_permutation(outer, inner.shape); order && inner.blocking) {
    return permuted(inner, *order);
  }
  if (inner.blocking || outer.blocking) return std::nullopt;

  result.offset = inner.offset;
  std::ranges::fill(result.strides, 0);
  std::int64_t weight = 1;
  for (const ViewAxis& axis : merged_view_axes(inner)) {
    const std::int64_t first = outer.offset / weight % axis.size;
    std::int64_t lowest = first;
    std::int64_t highest = first;
    result.offset += first * axis.stride;
    for (std::size_t dim = 0; dim < outer.shape.size(); ++dim) {
      if (outer.shape[dim] == 1) continue;
      const std::int64_t step = outer.strides[dim] / weight % axis.size;
      (step < 0 ? lowest : highest) += step * (outer.shape[dim] - 1);
      result.strides[dim] += step * axis.stride;
    }
    if (lowest < 0 || highest >= axis.size) return std::nullopt;
    weight *= axis.size;
  }
  return result;
}

}  // namespace npusim::driver::graph
