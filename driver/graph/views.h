// Geometries as maps from a view's indices to the row-major elements of another tensor.
#pragma once

#include <npusim/driver/graph.h>
#include <npusim/driver/tensor.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "driver/shapes/geometry.h"

namespace npusim::driver::graph {

// Whether the elements follow each other in row-major order, from the offset on.
bool is_one_run(const Geometry& geometry);
// Throws Error unless every element lies in 0 to `elements` - 1.
void check_view_bounds(const Geometry& geometry, std::int64_t elements);

// The order of dimensions, if the view only permutes a row-major tensor of this shape.
std::optional<std::vector<int>> as_permutation(const Geometry& view, const Shape& shape);
// Throws Error unless the layout gives each element of the shape a place of its own.
void check_layout(const StoredLayout& layout, const Shape& shape);

// `outer` picks among the elements of `inner`. Gives nothing if no strides do both in one step.
std::optional<Geometry> compose_views(const Geometry& inner, const Geometry& outer);

}  // namespace npusim::driver::graph
