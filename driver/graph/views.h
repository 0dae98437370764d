// Geometries as maps from a view's indices to the row-major elements of another tensor.
#pragma once

#include <npusim/driver/tensor.h>

#include <cstdint>
#include <optional>

#include "driver/shapes/geometry.h"

namespace npusim::driver::graph {

// Whether the elements follow each other in row-major order, from the offset on.
bool is_one_run(const Geometry& geometry);
// Throws Error unless every element lies in 0 to `elements` - 1.
void check_view_bounds(const Geometry& geometry, std::int64_t elements);

// `outer` picks among the elements of `inner`. Gives nothing if no strides do both in one step.
std::optional<Geometry> compose_views(const Geometry& inner, const Geometry& outer);

}  // namespace npusim::driver::graph
