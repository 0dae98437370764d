// The views that keep or drop whole dimensions. A per-channel quantizer follows its dimension.
#include <algorithm>
#include <numeric>

#include "driver/shapes/geometry.h"
#include "driver/shapes/refusal.h"
#include "driver/tensor/state.h"

namespace npusim::driver {
namespace {

// Expanding a per-channel dimension repeats its scale on the host.
constexpr std::int64_t kMaxExpandedChannels = std::int64_t{1} << 24;

Quantizer pick_channels(const Quantizer& quantizer, int axis, std::int64_t start,
                        std::int64_t count, std::int64_t step) {
  std::vector<float> scales(count);
  std::vector<int> zero_points(count);
  for (std::int64_t i = 0; i < count; ++i) {
    scales[i] = quantizer.scales()[start + i * step];
    zero_points[i] = quantizer.zero_points()[start + i * step];
  }
  return Quantizer::per_channel(std::move(scales), std::move(zero_points), axis);
}

}  // namespace

int channel_axis(const Tensor& tensor) {
  const auto& quantizer = tensor.quantizer();
  return quantizer && quantizer->is_per_channel() ? quantizer->axis() : kNoChannelAxis;
}

Tensor view_with_axis(const Tensor& tensor, Geometry geometry, int axis) {
  if (channel_axis(tensor) == kNoChannelAxis) return view_of(tensor, std::move(geometry));
  const Quantizer& old = *tensor.quantizer();
  return view_of(tensor, std::move(geometry),
                 Quantizer::per_channel(old.scales(), old.zero_points(), axis));
}

int indexed_dim(std::string_view call, const Tensor& tensor, int dim) {
  if (tensor.dim() == 0) refuse_call("{}: a 0-dim tensor has no dim {}", call, dim);
  return wrap_dim(call, dim, tensor.dim());
}

Tensor view_of(const Tensor& tensor, Geometry geometry) {
  if (channel_axis(tensor) != kNoChannelAxis) {
    return view_of(tensor, std::move(geometry), tensor.quantizer());
  }
  const auto& state = TensorAccess::state(tensor);
  Tensor view = TensorAccess::tensor(state.storage, std::move(geometry), state.quantizer);
  TensorAccess::state(view).type = state.type;
  return view;
}

Tensor view_of(const Tensor& tensor, Geometry geometry, std::optional<Quantizer> quantizer) {
  Tensor view =
      TensorAccess::tensor(TensorAccess::state(tensor).storage, std::move(geometry),
                           std::make_shared<std::optional<Quantizer>>(std::move(quantizer)));
  TensorAccess::state(view).type = tensor.dtype();
  return view;
}

Tensor stepped_view(const Tensor& tensor, int dim, std::int64_t start, std::int64_t count,
                    std::int64_t step) {
  Geometry geometry = sliced(tensor.geometry(), dim, start, count, step);
  if (channel_axis(tensor) != dim) return view_of(tensor, std::move(geometry));
  return view_of(tensor, std::move(geometry),
                 pick_channels(*tensor.quantizer(), dim, start, count, step));
}

Tensor Tensor::as_strided(const Shape& shape, const Shape& strides,
                          std::optional<std::int64_t> storage_offset) const {
  if (channel_axis(*this) != kNoChannelAxis) {
    refuse_call("as_strided: per-channel scales cannot follow; use with_quantizer() to drop them");
  }
  if (geometry().blocking) {
    refuse_call("as_strided: '{}' is in a blocked format; use physical()", descriptor().name);
  }
  check_strides("as_strided", shape, strides);
  Geometry view = {shape, strides, storage_offset.value_or(geometry().offset)};
  if (view.offset < 0) refuse_call("as_strided: storage_offset {} is negative", view.offset);
  if (element_count(shape) > 0 && reach_of(view).end > state_->storage->elements(dtype())) {
    refuse_call("as_strided: shape {}, strides {} and offset {} need {} elements, but '{}' has {}",
                shape_string(shape), shape_string(strides), view.offset, reach_of(view).end,
                descriptor().name, state_->storage->elements(dtype()));
  }
  return view_of(*this, std::move(view));
}

Tensor Tensor::transpose(int dim0, int dim1) const {
  std::vector<int> dims(dim());
  std::iota(dims.begin(), dims.end(), 0);
  const int first = wrap_dim("transpose", dim0, dim());
  const int second = wrap_dim("transpose", dim1, dim());
  if (first != second) std::swap(dims[first], dims[second]);
  return permute(dims);
}

Tensor Tensor::t() const {
  if (dim() > 2) refuse_call("t: the rank is {}, and the limit is 2; use transpose()", dim());
  return transpose(0, -1);
}

Tensor Tensor::permute(const std::vector<int>& dims) const {
  if (std::ssize(dims) != dim()) {
    refuse_call("permute: {} dims were given for a tensor of rank {}", dims.size(), dim());
  }
  const std::vector<int> order = wrap_dims("permute", dims, dim());
  const auto axis = std::ranges::find(order, channel_axis(*this)) - order.begin();
  return view_with_axis(*this, permuted(geometry(), order), static_cast<int>(axis));
}

Tensor Tensor::slice(int dim, std::optional<std::int64_t> start, std::optional<std::int64_t> stop,
                     std::int64_t step) const {
  dim = indexed_dim("slice", *this, dim);
  if (step < 1) refuse_call("slice: step {} is below 1; strided_slice() and flip() reverse", step);
  const std::int64_t size = shape()[dim];
  const auto bound = [size](std::int64_t index) {
    return std::clamp<std::int64_t>(index < 0 ? index + size : index, 0, size);
  };
  const std::int64_t first = bound(start.value_or(0));
  const std::int64_t end = bound(stop.value_or(size));
  return stepped_view(*this, dim, first, end > first ? (end - first - 1) / step + 1 : 0, step);
}

Tensor Tensor::narrow(int dim, std::int64_t start, std::int64_t length) const {
  dim = indexed_dim("narrow", *this, dim);
  const std::int64_t size = shape()[dim];
  const std::int64_t first = start < 0 ? start + size : start;
  if (first < 0 || first > size || length < 0 || length > size - first) {
    refuse_call("narrow: start {} and length {} do not fit dim {} of size {}", start, length, dim,
                size);
  }
  return stepped_view(*this, dim, first, length, 1);
}

Tensor Tensor::select(int dim, std::int64_t index) const {
  dim = indexed_dim("select", *this, dim);
  const std::int64_t size = shape()[dim];
  if (index < -size || index >= size) {
    refuse_call("select: index {} is outside dim {} of size {}", index, dim, size);
  }
  if (index < 0) index += size;
  Geometry view = selected(geometry(), dim, index);
  const int axis = channel_axis(*this);
  if (axis != dim) return view_with_axis(*this, std::move(view), axis - (axis > dim));
  return view_of(
      *this, std::move(view),
      Quantizer::per_tensor(quantizer()->scales()[index], quantizer()->zero_points()[index]));
}

Tensor Tensor::expand(const Shape& shape) const {
  const int added = rank_of(shape) - dim();
  Shape sizes = shape;
  bool fits = added >= 0;
  for (int i = 0; fits && i < dim(); ++i) {
    const std::int64_t old = this->shape()[i];
    if (sizes[added + i] == -1) sizes[added + i] = old;
    fits = old == 1 || old == sizes[added + i];
  }
  if (!fits || std::ranges::any_of(sizes, [](std::int64_t size) { return size < 0; })) {
    refuse_call("expand: shape {} cannot become {}; only sizes of 1 grow, and -1 keeps an old size",
                shape_string(this->shape()), shape_string(shape));
  }
  check_shape("expand", sizes);
  Geometry view = driver::broadcast_to(geometry(), sizes);
  const int axis = channel_axis(*this);
  if (axis == kNoChannelAxis || this->shape()[axis] != 1) {
    return view_with_axis(*this, std::move(view), axis + added);
  }
  if (sizes[axis + added] > kMaxExpandedChannels) {
    refuse_call("expand: a per-channel dim grows to at most {}", kMaxExpandedChannels);
  }
  return view_of(*this, std::move(view),
                 pick_channels(*quantizer(), axis + added, 0, sizes[axis + added], 0));
}

Tensor Tensor::squeeze() const {
  Tensor result = view_of(*this, geometry());
  for (int i = dim() - 1; i >= 0; --i) result = result.squeeze(i);
  return result;
}

Tensor Tensor::squeeze(int dim) const {
  dim = wrap_dim("squeeze", dim, this->dim());
  if (shape().empty() || shape()[dim] != 1) return view_of(*this, geometry());
  if (dim == channel_axis(*this)) {
    refuse_call("squeeze: dim {} has per-channel scales; select() makes it per-tensor", dim);
  }
  return select(dim, 0);
}

Tensor Tensor::unsqueeze(int dim) const {
  dim = wrap_dim("unsqueeze", dim, this->dim() + 1);
  Geometry view = unsqueezed(geometry(), dim);
  check_shape("unsqueeze", view.shape);
  const int axis = channel_axis(*this);
  return view_with_axis(*this, std::move(view), axis + (axis >= dim));
}

Tensor Tensor::with_quantizer(std::optional<Quantizer> quantizer) const {
  return view_of(*this, geometry(),
                 fit_quantizer("with_quantizer", std::move(quantizer), dtype(), shape()));
}

Tensor Tensor::physical() const {
  return TensorAccess::tensor(state_->storage, {descriptor().padded_shape, descriptor().strides},
                              std::make_shared<std::optional<Quantizer>>());
}

}  // namespace npusim::driver
