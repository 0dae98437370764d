#include "driver/tensor/selection.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "driver/shapes/geometry.h"
#include "driver/shapes/refusal.h"

namespace npusim::driver {
namespace {

// Each piece may become a command, and a stream must fit in memory.
constexpr std::int64_t kMaxPickedPieces = std::int64_t{1} << 22;

// Positions along one dimension, from 0.
struct DimIndex {
  int dim = 0;
  Shape shape;
  std::vector<std::int64_t> positions;
};

// One list of positions for each dimension of the mask.
void add_mask(const Array& mask, const Shape& shape, int dim, std::vector<DimIndex>& found) {
  const int rank = rank_of(mask.shape);
  if (!std::equal(mask.shape.begin(), mask.shape.end(), shape.begin() + dim)) {
    throw IndexError(fmt::format("a mask of shape {} does not match shape {} from dim {} on",
                                 shape_string(mask.shape), shape_string(shape), dim));
  }
  const Shape strides = row_major(mask.shape).strides;
  for (int i = 0; i < rank; ++i) {
    DimIndex index = {.dim = dim + i};
    for (std::int64_t flat = 0; flat < mask.size(); ++flat) {
      if (mask.bytes[flat] != 0) index.positions.push_back(flat / strides[i] % mask.shape[i]);
    }
    index.shape = {std::ssize(index.positions)};
    found.push_back(std::move(index));
  }
}

DimIndex checked_positions(const Array& array, const Shape& shape, int dim) {
  if (is_float(array.type)) {
    throw IndexError(fmt::format("indices are integers or masks, not {}", to_string(array.type)));
  }
  DimIndex index = {dim, array.shape, array.integers()};
  for (std::int64_t& position : index.positions) {
    if (position < -shape[dim] || position >= shape[dim]) {
      throw IndexError(fmt::format("index {} is out of bounds for dimension {} with size {}",
                                   position, dim, shape[dim]));
    }
    if (position < 0) position += shape[dim];
  }
  return index;
}

// A mask without dimensions indexes a new one of size 1, which `tensor` gets here.
std::vector<DimIndex> positions_by_dim(Tensor& tensor, const Indices& indices) {
  std::vector<DimIndex> found;
  int dim = 0;
  for (std::optional<Array> entry : indices) {
    if (entry) check_array("index", *entry);
    const bool mask = entry && (entry->type == DataType::Bool || entry->type == DataType::UInt8);
    if (mask && entry->shape.empty()) {
      tensor = tensor.unsqueeze(dim);
      entry->shape = {1};
    }
    const int used = mask ? rank_of(entry->shape) : 1;
    if (dim + used > tensor.dim()) {
      throw IndexError(fmt::format("too many indices for a tensor of rank {}", tensor.dim()));
    }
    if (mask) {
      add_mask(*entry, tensor.shape(), dim, found);
    } else if (entry) {
      found.push_back(checked_positions(*entry, tensor.shape(), dim));
    }
    dim += used;
  }
  if (found.empty()) refuse_call("index: it needs at least one array of indices");
  return found;
}

Shape common_index_shape(const std::vector<DimIndex>& indices) {
  Shape shape;
  try {
    for (const DimIndex& index : indices) shape = broadcast_shapes("index", shape, index.shape);
  } catch (const Error& error) {
    throw IndexError(error.what());
  }
  if (element_count(shape) > kMaxPickedPieces) {
    refuse_call("index: the indices pick {} places, and the limit is {}", element_count(shape),
                kMaxPickedPieces);
  }
  return shape;
}

// As in NumPy, values may have more dimensions than their destination, if those have size 1.
Shape without_leading_ones(Shape shape, std::size_t rank) {
  while (shape.size() > rank && shape.front() == 1) shape.erase(shape.begin());
  return shape;
}

}  // namespace

Selection::Selection(const Tensor& tensor, const Indices& indices) : tensor_(tensor) {
  const std::vector<DimIndex> by_dim = positions_by_dim(tensor_, indices);
  const Shape picks = common_index_shape(by_dim);
  const Geometry& whole = tensor_.geometry();
  const int axis = channel_axis(tensor_);
  // The picks take the place of the indexed dimensions if those are neighbours, and else go first.
  const bool adjacent = by_dim.back().dim - by_dim.front().dim + 1 == std::ssize(by_dim);
  piece_dim_ = adjacent ? by_dim.front().dim : 0;

  piece_ = whole;
  offsets_.assign(element_count(picks), whole.offset);
  int axis_in_piece = axis;
  bool picks_channels = false;
  for (auto index = by_dim.rbegin(); index != by_dim.rend(); ++index) {
    piece_ = selected(std::move(piece_), index->dim, 0);
    axis_in_piece -= index->dim < axis ? 1 : 0;
    picks_channels |= index->dim == axis;
    auto offset = offsets_.begin();
    for_each_offset(broadcast_to(row_major(index->shape), picks), [&](std::int64_t at) {
      *offset++ += offset_of_index(whole, index->dim, index->positions[at]);
      if (index->dim == axis) channels_.push_back(index->positions[at]);
    });
  }
  shape_ = piece_.shape;
  shape_.insert(shape_.begin() + piece_dim_, picks.begin(), picks.end());
  check_shape("index", shape_);
  if (picks_channels && picks.size() != 1) {
    refuse_call("index: the per-channel scales of dim {} can follow only a list of indices", axis);
  }
  if (picks_channels) {
    result_axis_ = piece_dim_;
  } else if (axis != kNoChannelAxis) {
    result_axis_ = axis_in_piece + (axis_in_piece < piece_dim_ ? 0 : rank_of(picks));
  }
}

std::optional<Quantizer> Selection::quantizer() const {
  const std::optional<Quantizer>& old = tensor_.quantizer();
  if (result_axis_ == kNoChannelAxis) return old;
  if (channels_.empty() && shape_[result_axis_] > 0) {
    return Quantizer::per_channel(old->scales(), old->zero_points(), result_axis_);
  }
  std::vector<float> scales;
  std::vector<int> zero_points;
  for (const std::int64_t channel : channels_) {
    scales.push_back(old->scales()[channel]);
    zero_points.push_back(old->zero_points()[channel]);
  }
  return Quantizer::per_channel(std::move(scales), std::move(zero_points), result_axis_);
}

Selection Selection::subset(std::span<const std::int64_t> pieces) const {
  Selection part = *this;
  part.offsets_.clear();
  for (const std::int64_t piece : pieces) part.offsets_.push_back(offsets_[piece]);
  part.shape_ = part.lined_up_shape();
  return part;
}

Shape Selection::lined_up_shape() const {
  Shape shape = piece_.shape;
  shape.insert(shape.begin() + piece_dim_, std::ssize(offsets_));
  return shape;
}

std::vector<Selection::Run> Selection::runs(bool may_repeat) const {
  std::vector<Run> found;
  for (std::int64_t i = 0; i < std::ssize(offsets_); ++i) {
    const std::int64_t step = i == 0 ? 0 : offsets_[i] - offsets_[i - 1];
    if (i > 0 && (step != 0 || may_repeat) &&
        (found.back().count == 1 || found.back().step == step)) {
      found.back().step = step;
      ++found.back().count;
    } else {
      found.push_back({.first = i});
    }
  }
  return found;
}

Tensor Selection::view_of_run(const Run& run) const {
  Geometry view = unsqueezed(piece_, piece_dim_);
  view.shape[piece_dim_] = run.count;
  view.strides[piece_dim_] = run.step;
  view.offset = offsets_[run.first];
  return view_of(tensor_, std::move(view));
}

Tensor Selection::gather(CallBatch& batch) const {
  Tensor result =
      make_tensor(batch.context(), row_major(shape_), {"index", tensor_.dtype(), quantizer()});
  if (result.numel() == 0) return result;
  const Geometry lined_up = row_major(lined_up_shape());
  for (const Run& run : runs(true)) {
    batch.copy(view_of(result, sliced(lined_up, piece_dim_, run.first, run.count)),
               view_of_run(run));
  }
  return result;
}

Tensor Selection::line_up(CallBatch& batch, const Tensor& values) const {
  check_same_context("index_put_", batch.context(), values);
  check_truth_values("index_put_", tensor_.dtype(), values.dtype());
  Tensor source = values.view(without_leading_ones(values.shape(), shape_.size()));
  if (broadcast_shapes("index_put_", shape_, source.shape()) != shape_) {
    refuse_call("index_put_: values of shape {} do not broadcast to the indexed shape {}",
                shape_string(values.shape()), shape_string(shape_));
  }
  source = source.expand(shape_);
  if (source.quantizer() != quantizer() ||
      (source.quantizer() && source.dtype() != tensor_.dtype())) {
    refuse_call("index_put_: {} and the values, {}, need one quantizer; identity() requantizes",
                to_string(tensor_), to_string(values));
  }
  const Shape shape = lined_up_shape();
  if (!source.geometry().blocking && !source.overlaps(tensor_)) {
    if (std::optional<Shape> strides = strides_for_view(source.geometry(), shape)) {
      return view_of(source, {shape, std::move(*strides), source.storage_offset()});
    }
  }
  const Tensor dense =
      make_tensor(batch.context(), row_major(shape_), {"index_put_", source.dtype(), quantizer()});
  batch.copy(dense, source);
  return view_of(dense, row_major(shape));
}

void Selection::scatter(CallBatch& batch, const Tensor& lined_up) const {
  if (element_count(shape_) == 0) return;
  check_writable("index_put_", tensor_);
  for (const Run& run : runs(false)) {
    // A copy's destination ascends, so a falling run is walked from its end on both sides.
    const std::int64_t direction = run.step < 0 ? -1 : 1;
    const std::int64_t first = run.step < 0 ? run.first + run.count - 1 : run.first;
    batch.copy(
        view_of_run({first, run.count, run.step * direction}),
        view_of(lined_up, sliced(lined_up.geometry(), piece_dim_, first, run.count, direction)));
  }
}

Tensor Tensor::index(const Indices& indices) const {
  CallBatch batch(context());
  Tensor result = Selection(*this, indices).gather(batch);
  batch.run();
  return result;
}

Tensor Tensor::take_along_dim(const Array& indices, int dim) const {
  dim = indexed_dim("take_along_dim", *this, dim);
  check_array("take_along_dim", indices);
  if (rank_of(indices.shape) != this->dim() || is_float(indices.type) ||
      indices.type == DataType::Bool) {
    refuse_call("take_along_dim: it takes integers of rank {}, but got {}{}", this->dim(),
                to_string(indices.type), shape_string(indices.shape));
  }
  Indices all;
  for (int i = 0; i < this->dim(); ++i) {
    Shape along(this->dim(), 1);
    along[i] = shape()[i];
    std::vector<std::int64_t> counting(shape()[i]);
    std::iota(counting.begin(), counting.end(), 0);
    all.emplace_back(i == dim
                         ? Array::from_integers(DataType::Int64, indices.shape, indices.integers())
                         : Array::from_integers(DataType::Int64, along, counting));
  }
  return index(all);
}

void Tensor::index_put_(const Indices& indices, const Tensor& values) const {
  const Selection selection(*this, indices);
  CallBatch batch(context());
  selection.scatter(batch, selection.line_up(batch, values));
  batch.run();
}

void Tensor::index_put_(const Indices& indices, const Array& values) const {
  const Selection selection(*this, indices);
  Array trimmed = values;
  trimmed.shape = without_leading_ones(values.shape, selection.shape().size());
  // Per-channel scales belong to the indexed shape, so reals are broadcast before they are coded.
  const Shape& shape = channel_axis(*this) == kNoChannelAxis ? trimmed.shape : selection.shape();
  const Tensor codes = context().empty(shape, dtype(), selection.quantizer(), "values");
  codes.copy_(trimmed);
  index_put_(indices, codes);
}

}  // namespace npusim::driver
