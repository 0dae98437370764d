#include "driver/lowering/call_shapes.h"

#include <algorithm>

#include "driver/lowering/feature_map.h"
#include "driver/shapes/geometry.h"
#include "driver/shapes/refusal.h"

namespace npusim::driver {
namespace {

bool broadcasts_to_shape(const Shape& from, const Shape& to) {
  const auto fits = [](std::int64_t size, std::int64_t whole) {
    return size == 1 || size == whole;
  };
  return from.size() <= to.size() && std::equal(from.rbegin(), from.rend(), to.rbegin(), fits);
}

struct WindowSteps {
  std::int64_t taps = 1;
  int stride = 1;
  int dilation = 1;
  int pad_before = 0;
  int pad_after = 0;
};

std::int64_t count_windows(const ShapeQuery& query, std::int64_t inputs, const WindowSteps& steps) {
  if (steps.taps < 1 || steps.stride < 1 || steps.dilation < 1) {
    refuse_call("{}: kernel size {}, stride {} and dilation {} must each be at least 1", query.name,
                steps.taps, steps.stride, steps.dilation);
  }
  if (steps.pad_before < 0 || steps.pad_after < 0) {
    refuse_call("{}: padding {} and {} must not be negative", query.name, steps.pad_before,
                steps.pad_after);
  }
  const bool ceil_mode = query.call.ceil_mode;
  const std::int64_t extent = checked_product(steps.taps - 1, steps.dilation) + 1;
  const std::int64_t padded = inputs + steps.pad_before + steps.pad_after;
  const std::int64_t room = padded - extent + (ceil_mode ? steps.stride - 1 : 0);
  if (room < 0) {
    refuse_call("{}: the kernel spans {}, but the padded input only {}", query.name, extent,
                padded);
  }
  const std::int64_t last = room / steps.stride;
  const bool starts_past_input = last * steps.stride >= inputs + steps.pad_before;
  return ceil_mode && starts_past_input ? last : last + 1;
}

const Shape& images_shape(const ShapeQuery& query) {
  const Shape& shape = query.inputs[0];
  if (rank_of(shape) != 4) {
    refuse_call("{}: x must be NHWC, but has shape {}", query.name, shape_string(shape));
  }
  return shape;
}

Shape windows_shape(const ShapeQuery& query, std::int64_t rows, std::int64_t columns,
                    std::int64_t channels) {
  const Shape& input = images_shape(query);
  const Call& call = query.call;
  const Padding& pads = call.padding;
  Shape shape = {
      input[0],
      count_windows(query, input[1],
                    {rows, call.stride.height, call.dilation.height, pads.top, pads.bottom}),
      count_windows(query, input[2],
                    {columns, call.stride.width, call.dilation.width, pads.left, pads.right}),
      channels};
  if (query.stated && rank_of(*query.stated) == 4) {
    for (const int dim : {1, 2}) shape[dim] = std::min(shape[dim], (*query.stated)[dim]);
  }
  return shape;
}

// Of the call's own weights, or else of its second operand.
const Shape& weights_shape(const ShapeQuery& query, int rank) {
  const Shape& shape = query.call.weights ? query.call.weights->values().shape : query.inputs[1];
  check_weights_rank(query.name, shape, rank);
  if (query.inputs.size() == 3 && query.inputs[2] != Shape{shape[0]}) {
    refuse_call("{}: the bias must be int32[{}], but has shape {}", query.name, shape[0],
                shape_string(query.inputs[2]));
  }
  return shape;
}

int only_axis(const ShapeQuery& query) {
  const std::vector<int>& axes = query.call.axes;
  if (axes.size() != 1 || axes[0] < 0 || axes[0] >= rank_of(query.inputs[0])) {
    refuse_call("{}: it takes one axis of shape {}", query.name, shape_string(query.inputs[0]));
  }
  return axes[0];
}

void check_indices(const ShapeQuery& query, const Shape& indices, std::int64_t rows) {
  for (std::size_t i = 0; i < indices.size(); ++i) {
    if (indices[i] < 0 || indices[i] >= rows) {
      refuse_call("{}: indices[{}] is {}, but there are {} rows", query.name, i, indices[i], rows);
    }
  }
}

}  // namespace

void check_weights_rank(std::string_view name, const Shape& shape, int rank) {
  if (rank_of(shape) != rank) {
    refuse_call("{}: the weights must have rank {}, but have shape {}", name, rank,
                shape_string(shape));
  }
}

Shape same_shape(const ShapeQuery& query) {
  for (const Shape& input : query.inputs) {
    if (input == query.inputs[0]) continue;
    refuse_call("{}: shapes {} and {} differ", query.name, shape_string(query.inputs[0]),
                shape_string(input));
  }
  return query.inputs[0];
}

Shape broadcast_shape(const ShapeQuery& query) {
  Shape shape;
  for (const Shape& input : query.inputs) shape = broadcast_shapes(query.name, shape, input);
  return query.stated && broadcasts_to_shape(shape, *query.stated) ? *query.stated : shape;
}

Shape padded_shape(const ShapeQuery& query) {
  Shape shape = query.inputs[0];
  const Shape& before = query.call.pad_before;
  const Shape& after = query.call.pad_after;
  const auto fits = [&](const Shape& counts) {
    return counts.size() == shape.size() &&
           std::ranges::all_of(counts, [](std::int64_t count) { return count >= 0; });
  };
  if (!fits(before) || !fits(after)) {
    refuse_call("{}: before {} and after {} each need {} counts of 0 or more", query.name,
                shape_string(before), shape_string(after), shape.size());
  }
  for (int dim = 0; dim < rank_of(shape); ++dim) {
    shape[dim] = checked_sum(checked_sum(shape[dim], before[dim]), after[dim]);
  }
  return shape;
}

Shape joined_shape(const ShapeQuery& query) {
  const int axis = only_axis(query);
  Shape shape = query.inputs[0];
  std::int64_t total = 0;
  for (const Shape& input : query.inputs) {
    if (input.size() == shape.size()) shape[axis] = input[axis];
    if (input != shape) {
      refuse_call("{}: shapes {} and {} differ in more than dim {}", query.name,
                  shape_string(query.inputs[0]), shape_string(input), axis);
    }
    total = checked_sum(total, shape[axis]);
  }
  shape[axis] = total;
  return shape;
}

Shape convolved_shape(const ShapeQuery& query) {
  const Shape& input = images_shape(query);
  const Shape& weights = weights_shape(query, 4);
  const int groups = query.call.groups;
  if (groups < 1 || weights[0] % groups != 0) {
    refuse_call("{}: groups is {}, but must divide the {} output channels", query.name, groups,
                weights[0]);
  }
  if (input[3] != checked_product(weights[3], groups)) {
    refuse_call("{}: x has {} channels, but the weights take {} in each of {} group(s){}",
                query.name, input[3], weights[3], groups,
                input[1] == weights[3] * groups ? "; if x is NCHW, permute it to NHWC" : "");
  }
  return windows_shape(query, weights[1], weights[2], weights[0]);
}

Shape linear_shape(const ShapeQuery& query) {
  const Shape& weights = weights_shape(query, 2);
  Shape shape = query.inputs[0];
  if (shape.empty() || shape.back() != weights[1]) {
    refuse_call("{}: weights {} take rows of {}, but x has shape {}", query.name,
                shape_string(weights), weights[1], shape_string(shape));
  }
  shape.back() = weights[0];
  return shape;
}

Shape matmul_shape(const ShapeQuery& query) {
  const Shape& a = query.inputs[0];
  const Shape& b = query.inputs[1];
  if (a.size() < 2 || b.size() < 2 || a.back() != b.end()[-2]) {
    refuse_call("{}: shapes {} and {} are not [..., rows, k] and [..., k, columns]", query.name,
                shape_string(a), shape_string(b));
  }
  Shape shape =
      broadcast_shapes(query.name, Shape(a.begin(), a.end() - 2), Shape(b.begin(), b.end() - 2));
  shape.insert(shape.end(), {a.end()[-2], b.back()});
  const bool more_batches = query.stated && broadcasts_to_shape(shape, *query.stated) &&
                            std::equal(shape.end() - 2, shape.end(), query.stated->end() - 2);
  return more_batches ? *query.stated : shape;
}

Shape pooled_shape(const ShapeQuery& query) {
  const Size2& kernel = query.call.kernel;
  return windows_shape(query, kernel.height, kernel.width, images_shape(query)[3]);
}

Shape reduced_shape(const ShapeQuery& query) {
  const std::vector<int>& axes = query.call.axes;
  Shape kept = query.inputs[0];
  Shape dropped = kept;
  int limit = rank_of(kept);
  for (auto axis = axes.rbegin(); axis != axes.rend(); limit = *axis++) {
    if (*axis < 0 || *axis >= limit) {
      refuse_call("{}: the axes must ascend within rank {}", query.name, kept.size());
    }
    kept[*axis] = 1;
    dropped.erase(dropped.begin() + *axis);
  }
  return query.stated == kept ? kept : dropped;
}

Shape softmax_shape(const ShapeQuery& query) {
  only_axis(query);
  if (!broadcasts_to_shape(query.inputs.back(), query.inputs[0])) {
    refuse_call("{}: the mask's shape {} does not broadcast to {}", query.name,
                shape_string(query.inputs.back()), shape_string(query.inputs[0]));
  }
  return query.inputs[0];
}

Shape norm_shape(const ShapeQuery& query) {
  const Shape& shape = query.inputs[0];
  const std::vector<int>& axes = query.call.axes;
  const std::int64_t first = rank_of(shape) - std::ssize(axes);
  for (int i = 0; i < std::ssize(axes); ++i) {
    if (first < 0 || axes[i] != first + i)
      refuse_call("{}: the axes must be the last ones", query.name);
  }
  const Shape normalized(shape.begin() + first, shape.end());
  for (const Shape& operand : query.inputs.subspan(1)) {
    if (operand == normalized) continue;
    refuse_call("{}: the weight and the bias must have shape {}, not {}", query.name,
                shape_string(normalized), shape_string(operand));
  }
  return shape;
}

Shape gathered_shape(const ShapeQuery& query) {
  Shape shape = query.inputs[0];
  std::int64_t& size = shape[only_axis(query)];
  check_indices(query, query.call.sources, size);
  const Shape indices =
      query.inputs.size() == 2 ? query.inputs[1] : Shape{std::ssize(query.call.sources)};
  if (indices.size() != 1) refuse_call("{}: the indices must have rank 1", query.name);
  size = indices[0];
  return shape;
}

Shape scattered_shape(const ShapeQuery& query) {
  const Call& call = query.call;
  const int axis = only_axis(query);
  Shape shape = query.inputs[0];
  if (!query.stated || query.stated->size() != shape.size() ||
      call.sources.size() != call.destinations.size()) {
    refuse_call("{}: it needs a result of the input's rank, and a source for each destination",
                query.name);
  }
  check_indices(query, call.sources, shape[axis]);
  shape[axis] = (*query.stated)[axis];
  check_indices(query, call.destinations, shape[axis]);
  return shape;
}

Shape unpooled_shape(const ShapeQuery& query) {
  const Shape& grad = query.inputs[1];
  if (pooled_shape({query.name, query.call, query.inputs, grad}) != grad) {
    refuse_call("{}: the pool does not give the gradient's shape {}", query.name,
                shape_string(grad));
  }
  return query.inputs[0];
}

Shape lamb_shape(const ShapeQuery& query) { return {3, element_count(same_shape(query))}; }

Shape operation_shape(const ShapeQuery& query) {
  if (!query.call.task) refuse_call("{}: it has no task", query.name);
  const KernelOperation& op = query.call.task->operation;
  const auto shape_of = [](const FeatureMap& map) {
    return Shape{map.shape.height, map.shape.width, map.shape.depth};
  };
  const auto fits = [&](const Shape& shape, const FeatureMap& map) {
    return lowering::as_map(row_major(shape)).shape == shape_of(map);
  };
  if (query.inputs.size() != (op.reads_ifm2() ? 2U : 1U) || !fits(query.inputs[0], op.ifm) ||
      (op.reads_ifm2() && !fits(query.inputs[1], op.ifm2))) {
    refuse_call("{}: the operands are not the task's feature maps", query.name);
  }
  return query.stated && fits(*query.stated, op.ofm) ? *query.stated : shape_of(op.ofm);
}

}  // namespace npusim::driver
