// Operators whose tensors say which elements to read or write.
#include <fmt/format.h>

#include <algorithm>

#include "conformance/sources/executorch/call.h"

namespace npusim::conformance::executorch {
namespace {

std::int64_t index_at(const Array& indices, std::int64_t at, std::int64_t size,
                      bool from_end = false) {
  require(!is_float(indices.type), "its indices are not integers");
  const std::int64_t index = indices.integer(at);
  if (index >= size || index < (from_end ? -size : 0)) {
    throw reference::Refusal(fmt::format("index {} is out of range for size {}", index, size));
  }
  return index < 0 ? index + size : index;
}

Array select_along(const Call& call, int axis, const Array& indices) {
  const Array& input = call.tensor(0);
  require(axis < rank_of(input), "its input has no axes");
  const std::int64_t inner = product_of(input.shape, axis + 1, rank_of(input));
  const Shape shape = {product_of(input.shape, 0, axis), indices.size(), inner};
  Array result = call.result_like(shape);
  for_each_coordinate(shape, [&](std::int64_t index, const Shape& at) {
    const std::int64_t row =
        at[0] * input.shape[axis] + index_at(indices, at[1], input.shape[axis]);
    copy_element(result, index, input, row * inner + at[2]);
  });
  return result;
}

// Calls visit(index in the indices, their coordinate, index in the input) for gather and scatter.
template <typename Visit>
void for_each_indexed(const Call& call, const Visit& visit) {
  const Array& input = call.tensor(0);
  const Array& indices = call.tensor(2);
  const int axis = checked_axis(call.integer(1), rank_of(input));
  require(rank_of(indices) == rank_of(input), "its indices and its input differ in rank");
  const Shape strides = strides_of(input.shape);
  for_each_coordinate(indices.shape, [&](std::int64_t index, const Shape& at) {
    const std::int64_t step = index_at(indices, index, input.shape[axis]) - at[axis];
    visit(index, at, offset_at(at, strides) + step * strides[axis]);
  });
}

Array copy_of_input(const Call& call) {
  const Array& input = call.tensor(0);
  Array result = call.result_like(input.shape);
  for (std::int64_t i = 0; i < input.size(); ++i) copy_element(result, i, input, i);
  return result;
}

void put_element(Array& result, std::int64_t to, const Array& source, std::int64_t from,
                 bool adds) {
  if (!adds) return copy_element(result, to, source, from);
  require(to < result.size() && from < source.size(), "its tensors do not fit each other");
  store_real(result, to, result.real(to) + source.real(from));
}

Array gather(const Call& call) {
  Array result = call.result_like(call.tensor(2).shape);
  const Array& input = call.tensor(0);
  for_each_indexed(call, [&](std::int64_t index, const Shape&, std::int64_t from) {
    copy_element(result, index, input, from);
  });
  return result;
}

Array scatter(const Call& call, bool adds) {
  Array result = copy_of_input(call);
  const Array source = call.operand(3);
  require(source.shape.empty() || rank_of(source) == rank_of(result), "its tensors differ in rank");
  const Shape strides = strides_of(source.shape);
  for_each_indexed(call, [&](std::int64_t, const Shape& at, std::int64_t to) {
    put_element(result, to, source, offset_at(at, strides), adds);
  });
  return result;
}

// What `input[indices]` picks, by NumPy's rules: the index tensors broadcast together, and their
// shape takes the place of the indexed axes, or comes first if those are not adjacent.
class Selection {
 public:
  explicit Selection(const Call& call)
      : input_(call.tensor(0)), strides_(strides_of(input_.shape)) {
    std::vector<int> whole_axes;
    int axis = 0;
    std::size_t position = 0;  // of the indexed part in the shape
    for (const Array* indices : call.tensors(1)) {
      require(axis < rank_of(input_), "it has more indices than axes");
      if (indices == nullptr) {
        whole_axes.push_back(axis++);
        continue;
      }
      position = parts_.empty() || position == whole_axes.size() ? whole_axes.size() : kFront;
      const bool is_mask = indices->type == DataType::Bool || indices->type == DataType::UInt8;
      parts_.push_back(is_mask ? mask_offsets(*indices, axis) : index_offsets(*indices, axis));
      axis += is_mask ? rank_of(*indices) : 1;
    }
    while (axis < rank_of(input_)) whole_axes.push_back(axis++);
    for (const int each : whole_axes) {
      shape_.push_back(input_.shape[each]);
      whole_strides_.push_back(strides_[each]);
    }
    Shape common;
    for (const Part& part : parts_) common = reference::broadcast_shape(common, part.shape);
    const auto place = static_cast<std::ptrdiff_t>(position == kFront ? 0 : position);
    shape_.insert(shape_.begin() + place, common.begin(), common.end());
    whole_strides_.insert(whole_strides_.begin() + place, common.size(), 0);
    for (Part& part : parts_) {
      part.strides = reference::broadcast_strides(part.shape, static_cast<int>(common.size()));
      part.strides.insert(part.strides.begin(), place, 0);
    }
  }

  const Shape& shape() const { return shape_; }

  // The input's element at a coordinate of the shape.
  std::int64_t element(const Shape& coordinate) const {
    std::int64_t offset = offset_at(coordinate, whole_strides_);
    for (const Part& part : parts_) offset += part.offsets[offset_at(coordinate, part.strides)];
    return offset;
  }

 private:
  static constexpr std::size_t kFront = SIZE_MAX;

  // One index tensor, as offsets into the input.
  struct Part {
    Shape shape;
    std::vector<std::int64_t> offsets;
    Shape strides;
  };

  Part index_offsets(const Array& indices, int axis) const {
    Part part{indices.shape};
    for (std::int64_t i = 0; i < indices.size(); ++i) {
      part.offsets.push_back(index_at(indices, i, input_.shape[axis], true) * strides_[axis]);
    }
    return part;
  }

  Part mask_offsets(const Array& mask, int axis) const {
    require(rank_of(mask) > 0 && axis + rank_of(mask) <= rank_of(input_) &&
                std::equal(mask.shape.begin(), mask.shape.end(), input_.shape.begin() + axis),
            "its mask does not fit its input");
    Part part;
    for (std::int64_t i = 0; i < mask.size(); ++i) {
      if (mask.integer(i) != 0) part.offsets.push_back(i * strides_[axis + rank_of(mask) - 1]);
    }
    part.shape = {std::ssize(part.offsets)};
    return part;
  }

  const Array& input_;
  Shape strides_;
  Shape shape_;
  Shape whole_strides_;
  std::vector<Part> parts_;
};

Array read_selection(const Call& call) {
  const Selection selection(call);
  const Array& input = call.tensor(0);
  Array result = call.result_like(selection.shape());
  for_each_coordinate(selection.shape(), [&](std::int64_t index, const Shape& at) {
    copy_element(result, index, input, selection.element(at));
  });
  return result;
}

Array write_selection(const Call& call) {
  const Selection selection(call);
  const Shape& shape = selection.shape();
  Array values = call.operand(2);
  while (values.shape.size() > shape.size() && values.shape[0] == 1) {
    values.shape.erase(values.shape.begin());
  }
  require(reference::broadcast_shape(shape, values.shape) == shape, "its values do not broadcast");
  const Shape strides = reference::broadcast_strides(values.shape, static_cast<int>(shape.size()));
  const bool adds = call.flag(3);
  Array result = copy_of_input(call);
  for_each_coordinate(shape, [&](std::int64_t, const Shape& at) {
    put_element(result, selection.element(at), values, offset_at(at, strides), adds);
  });
  return result;
}

}  // namespace

void add_indexing_kernels(KernelTable& table) {
  table.add({"embedding.out"},
            [](const Call& call) { return select_along(call, 0, call.tensor(1)); });
  table.add({"index_select.out"},
            [](const Call& call) { return select_along(call, call.axis(1), call.tensor(2)); });
  table.add({"gather.out"}, gather);
  table.add({"scatter.src_out", "scatter.value_out"},
            [](const Call& call) { return scatter(call, false); });
  table.add({"scatter_add.out"}, [](const Call& call) { return scatter(call, true); });
  table.add({"index.Tensor_out"}, read_selection);
  table.add({"index_put.out", "index_put_"}, write_selection);
}

}  // namespace npusim::conformance::executorch
