// Operators that copy, rearrange or make elements. ExecuTorch's views are all copies.
#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "conformance/sources/executorch/call.h"

namespace npusim::conformance::executorch {
namespace {

// Some elements of a row-major tensor: the one at a coordinate is offset + coordinate . strides.
struct View {
  Shape shape;
  Shape strides;
  std::int64_t offset = 0;

  static View of(const Shape& whole) { return {whole, strides_of(whole)}; }

  View narrowed(int axis, std::int64_t start, std::int64_t length, std::int64_t step = 1) const {
    require(axis < std::ssize(shape) && start >= 0 && length >= 0 &&
                (length == 0 || start + (length - 1) * step < shape[axis]),
            "it reaches outside its input");
    View part = *this;
    part.shape[axis] = length;
    part.strides[axis] *= step;
    part.offset += start * strides[axis];
    return part;
  }

  View permuted(const Shape& order) const {
    require(order.size() == shape.size(), "it needs one entry for each axis");
    View turned = *this;
    for (std::size_t i = 0; i < order.size(); ++i) {
      const int axis = checked_axis(order[i], static_cast<int>(shape.size()));
      turned.shape[i] = shape[axis];
      turned.strides[i] = strides[axis];
    }
    return turned;
  }
};

Array gathered(const Call& call, const Array& input, const View& view, std::size_t which = 0) {
  Array result = call.result_like(view.shape, which);
  for_each_coordinate(view.shape, [&](std::int64_t index, const Shape& coordinate) {
    copy_element(result, index, input, view.offset + offset_at(coordinate, view.strides));
  });
  return result;
}

void scatter_into(Array& result, const View& view, const Array& source) {
  require(source.size() == reference::count_of(view.shape), "its tensors do not fit each other");
  for_each_coordinate(view.shape, [&](std::int64_t index, const Shape& coordinate) {
    copy_element(result, view.offset + offset_at(coordinate, view.strides), source, index);
  });
}

// The same elements in the result's type and shape.
Array converted(const Call& call, const Array& input) {
  return gathered(call, input, View::of({input.size()}));
}

Array broadcast(const Call& call, const Array& input) {
  const Shape shape = call.result().shape;
  require(reference::broadcast_shape(shape, input.shape) == shape, "its input does not broadcast");
  return gathered(
      call, input,
      {shape, reference::broadcast_strides(input.shape, static_cast<int>(shape.size()))});
}

// The axis, start, end and step are the arguments from `first` on.
View slice_of(const Call& call, std::size_t first) {
  const Shape& shape = call.tensor(0).shape;
  const int axis = checked_axis(call.integer(first), static_cast<int>(shape.size()));
  const auto bound = [&](std::size_t position, std::int64_t otherwise) {
    const std::int64_t given = call.is_none(position) ? otherwise : call.integer(position);
    return std::clamp<std::int64_t>(given < 0 ? given + shape[axis] : given, 0, shape[axis]);
  };
  const std::int64_t start = bound(first + 1, 0);
  const std::int64_t end = std::max(bound(first + 2, shape[axis]), start);
  const std::int64_t step = call.integer(first + 3);
  require(step > 0, "its step must be positive");
  return View::of(shape).narrowed(axis, start, (end - start + step - 1) / step, step);
}

// So many indices from the argument after `position`, along the axis that it names.
View range_of(const Call& call, std::size_t position, std::int64_t length) {
  const Shape& shape = call.tensor(0).shape;
  const int axis = checked_axis(call.integer(position), static_cast<int>(shape.size()));
  const std::int64_t start = call.integer(position + 1);
  return View::of(shape).narrowed(axis, start < 0 ? start + shape[axis] : start, length);
}

Array with_part_replaced(const Call& call, const View& part) {
  Array result = converted(call, call.tensor(0));
  scatter_into(result, part, call.tensor(1));
  return result;
}

Array swapped_axes(const Call& call, int first, int second) {
  const Array& input = call.tensor(0);
  Shape order(input.shape.size());
  std::iota(order.begin(), order.end(), 0);
  if (order.size() > 1) std::swap(order[first], order[second]);
  return gathered(call, input, View::of(input.shape).permuted(order));
}

// The results' sizes say where the cuts are.
Results split(const Call& call, std::size_t axis_position) {
  const Array& input = call.tensor(0);
  const int axis = checked_axis(call.integer(axis_position), rank_of(input));
  Results parts;
  for (std::int64_t start = 0; parts.size() < call.result_count();) {
    const Shape shape = call.result(parts.size()).shape;
    const std::int64_t length = shape.size() == input.shape.size() ? shape[axis] : 1;
    parts.push_back(
        gathered(call, input, View::of(input.shape).narrowed(axis, start, length), parts.size()));
    start += length;
  }
  return parts;
}

Array join(const Call& call, bool stacks) {
  Array result = call.result();
  const int axis = checked_axis(call.integer(1), rank_of(result));
  std::int64_t start = 0;
  for (const Array* part : call.tensors(0)) {
    require(part != nullptr, "it joins tensors only");
    if (part->size() == 0) continue;
    require(rank_of(*part) == rank_of(result) - (stacks ? 1 : 0), "its tensors differ in rank");
    const std::int64_t length = stacks ? 1 : part->shape[axis];
    scatter_into(result, View::of(result.shape).narrowed(axis, start, length), *part);
    start += length;
  }
  require(start == result.shape[axis] || result.size() == 0, "its tensors do not fill its result");
  return result;
}

// source(axis, index, size of the input's axis) says where each index of the result comes from. If
// that lies outside the input, the element is `filler`.
template <typename Source>
Array remapped(const Call& call, const Source& source, const Array* filler = nullptr) {
  const Array& input = call.tensor(0);
  Array result = call.result();
  require(rank_of(result) >= rank_of(input), "its result has too few axes");
  Shape sizes = input.shape;
  sizes.insert(sizes.begin(), result.shape.size() - sizes.size(), 1);
  const Shape strides = strides_of(sizes);
  for_each_coordinate(result.shape, [&](std::int64_t index, const Shape& coordinate) {
    std::int64_t offset = 0;
    bool inside = true;
    for (std::size_t axis = 0; axis < sizes.size() && inside; ++axis) {
      const std::int64_t from = sizes[axis] == 0 ? -1 : source(axis, coordinate[axis], sizes[axis]);
      inside = from >= 0 && from < sizes[axis];
      offset += from * strides[axis];
    }
    require(inside || filler != nullptr, "it reaches outside its input");
    copy_element(result, index, inside ? input : *filler, inside ? offset : 0);
  });
  return result;
}

enum class PadMode { Constant, Reflect, Replicate };

// The amounts come in pairs, starting with the last axis.
Array pad(const Call& call, PadMode mode) {
  const Shape amounts = call.integers(1);
  const std::size_t rank = call.result().shape.size();
  const Array filler = mode == PadMode::Constant ? call.operand(2) : Array();
  const auto source = [&](std::size_t axis, std::int64_t index, std::int64_t size) {
    const std::size_t pair = 2 * (rank - 1 - axis);
    const std::int64_t from = index - (pair < amounts.size() ? amounts[pair] : 0);
    if (mode == PadMode::Replicate) return std::clamp<std::int64_t>(from, 0, size - 1);
    return mode == PadMode::Reflect ? size - 1 - std::abs(size - 1 - std::abs(from)) : from;
  };
  return remapped(call, source, mode == PadMode::Constant ? &filler : nullptr);
}

Array flip(const Call& call) {
  std::vector<bool> flipped(kMaxRank);
  for (const std::int64_t axis : call.integers(1)) {
    flipped[checked_axis(axis, std::max(rank_of(call.tensor(0)), 1))] = true;
  }
  return remapped(call, [&](std::size_t axis, std::int64_t index, std::int64_t size) {
    return flipped[axis] ? size - 1 - index : index;
  });
}

// Depth to space or back: both reorder the axes of a finer shape.
Array shuffle_pixels(const Call& call, bool to_space) {
  const Array& input = call.tensor(0);
  const std::int64_t factor = call.integer(1);
  const int rank = rank_of(input);
  require(rank >= 3 && factor > 0 && factor <= 1024, "its factor does not fit its input");
  const std::int64_t planes = product_of(input.shape, 0, rank - 2);
  const std::int64_t height = input.shape[rank - 2];
  const std::int64_t width = input.shape[rank - 1];
  const View view = to_space ? View::of({planes / factor / factor, factor, factor, height, width})
                                   .permuted({0, 3, 1, 4, 2})
                             : View::of({planes, height / factor, factor, width / factor, factor})
                                   .permuted({0, 2, 4, 1, 3});
  return gathered(call, input, view);
}

Array as_strided(const Call& call) {
  const View view{call.integers(1), call.integers(2), call.is_none(3) ? 0 : call.integer(3)};
  require(view.shape.size() == view.strides.size(), "it needs one stride for each axis");
  return gathered(call, call.tensor(0), view);
}

Array count_up(const Call& call, double start, double step) {
  Array result = call.result();
  for (std::int64_t i = 0; i < result.size(); ++i) {
    store_real(result, i, start + step * static_cast<double>(i));
  }
  return result;
}

Array as_number(const Call& call, std::int64_t value) {
  Array result = call.result_like({});
  store_integer(result, 0, value);
  return result;
}

void add_copies(KernelTable& table) {
  table.add(
      {"_to_copy.out", "alias_copy.out", "clone.out", "detach_copy.out", "lift_fresh_copy.out",
       "squeeze_copy.dim_out", "squeeze_copy.dims_out", "unsqueeze_copy.out", "view_copy.out",
       "dim_order_ops::_to_dim_order_copy.out", "dim_order_ops::_clone_dim_order.out",
       "executorch_prim::et_view.default", "executorch_prim::sym_float.Scalar",
       "executorch_prim::sym_int.Scalar", "_local_scalar_dense"},
      [](const Call& call) { return converted(call, call.operand(0)); });
  table.add({"expand_copy.out", "scalar_tensor.out"},
            [](const Call& call) { return broadcast(call, call.operand(0)); });
  table.add(
      {"copy.out", "copy_", "full.out", "full_like.out", "fill.Scalar_out", "fill.Tensor_out"},
      [](const Call& call) { return broadcast(call, call.operand(1)); });
  table.add({"zeros.out", "empty.out", "dim_order_ops::_empty_dim_order.out"},
            [](const Call& call) { return call.result(); });
  table.add({"ones.out"}, [](const Call& call) { return count_up(call, 1, 0); });
  table.add({"arange.out"}, [](const Call& call) { return count_up(call, 0, 1); });
  table.add({"arange.start_out"},
            [](const Call& call) { return count_up(call, call.real(0), call.real(2)); });
  table.add({"sym_size.int"}, [](const Call& call) {
    const Array& input = call.tensor(0);
    return as_number(call, input.shape[checked_axis(call.integer(1), rank_of(input))]);
  });
  table.add({"sym_numel"}, [](const Call& call) { return as_number(call, call.tensor(0).size()); });
}

void add_parts(KernelTable& table) {
  table.add({"slice_copy.Tensor_out"},
            [](const Call& call) { return gathered(call, call.tensor(0), slice_of(call, 1)); });
  table.add({"select_copy.int_out"},
            [](const Call& call) { return gathered(call, call.tensor(0), range_of(call, 1, 1)); });
  table.add({"narrow_copy.out"}, [](const Call& call) {
    return gathered(call, call.tensor(0), range_of(call, 1, call.integer(3)));
  });
  table.add({"slice_scatter.out"},
            [](const Call& call) { return with_part_replaced(call, slice_of(call, 2)); });
  table.add({"select_scatter.out"},
            [](const Call& call) { return with_part_replaced(call, range_of(call, 2, 1)); });
  table.add({"executorch_prim::et_copy_index.tensor"}, [](const Call& call) {
    return with_part_replaced(call, View::of(call.tensor(0).shape).narrowed(0, call.integer(2), 1));
  });
  table.add_many({"split_copy.Tensor_out", "split_with_sizes_copy.out"},
                 [](const Call& call) { return split(call, 2); });
  table.add_many({"unbind_copy.int_out"}, [](const Call& call) { return split(call, 1); });
  table.add({"cat.out"}, [](const Call& call) { return join(call, false); });
  table.add({"stack.out"}, [](const Call& call) { return join(call, true); });
}

}  // namespace

void add_movement_kernels(KernelTable& table) {
  add_copies(table);
  add_parts(table);
  table.add({"permute_copy.out"}, [](const Call& call) {
    const Array& input = call.tensor(0);
    return gathered(call, input, View::of(input.shape).permuted(call.integers(1)));
  });
  table.add({"transpose_copy.int_out"},
            [](const Call& call) { return swapped_axes(call, call.axis(1), call.axis(2)); });
  table.add({"t_copy.out"}, [](const Call& call) { return swapped_axes(call, 0, 1); });
  table.add({"as_strided_copy.out"}, as_strided);
  table.add({"flip.out"}, flip);
  table.add({"repeat.out"}, [](const Call& call) {
    return remapped(call, [](std::size_t, std::int64_t i, std::int64_t size) { return i % size; });
  });
  table.add({"constant_pad_nd.out"}, [](const Call& call) { return pad(call, PadMode::Constant); });
  table.add({"reflection_pad1d.out", "reflection_pad2d.out", "reflection_pad3d.out"},
            [](const Call& call) { return pad(call, PadMode::Reflect); });
  table.add({"replication_pad1d.out", "replication_pad2d.out", "replication_pad3d.out"},
            [](const Call& call) { return pad(call, PadMode::Replicate); });
  table.add({"pixel_shuffle.out"}, [](const Call& call) { return shuffle_pixels(call, true); });
  table.add({"pixel_unshuffle.out"}, [](const Call& call) { return shuffle_pixels(call, false); });
}

}  // namespace npusim::conformance::executorch
