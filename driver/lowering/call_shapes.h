// The shape rules of calls. Kernels get their result's shape from them, and graphs check a node's.
#pragma once

#include <npusim/driver/call.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace npusim::driver {

struct ShapeQuery {
  std::string_view name;  // starts each message
  const Call& call;
  std::span<const Shape> inputs;  // as many as the kind takes
  // A call may leave a choice: to broadcast further, to drop summed axes, or to stop before the
  // last window. A rule then gives this shape, if it is one of those that it allows.
  std::optional<Shape> stated;
};

// Each rule throws Error for operands and attributes that do not fit each other.
Shape same_shape(const ShapeQuery& query);
Shape broadcast_shape(const ShapeQuery& query);
Shape padded_shape(const ShapeQuery& query);
Shape joined_shape(const ShapeQuery& query);
Shape convolved_shape(const ShapeQuery& query);
Shape linear_shape(const ShapeQuery& query);
Shape matmul_shape(const ShapeQuery& query);
Shape pooled_shape(const ShapeQuery& query);
Shape reduced_shape(const ShapeQuery& query);
Shape softmax_shape(const ShapeQuery& query);
Shape norm_shape(const ShapeQuery& query);
Shape gathered_shape(const ShapeQuery& query);
Shape scattered_shape(const ShapeQuery& query);
Shape unpooled_shape(const ShapeQuery& query);
Shape lamb_shape(const ShapeQuery& query);
Shape operation_shape(const ShapeQuery& query);

void check_weights_rank(std::string_view name, const Shape& shape, int rank);

}  // namespace npusim::driver
