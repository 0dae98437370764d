// The views that regroup dimensions or bytes, and those that cut a tensor into pieces.
#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "driver/shapes/geometry.h"
#include "driver/shapes/refusal.h"
#include "driver/tensor/reshaping.h"
#include "driver/tensor/state.h"
#include "model/base/integers.h"

namespace npusim::driver {
namespace {

// Each piece costs host memory, even if it is empty.
constexpr std::int64_t kMaxPieces = std::int64_t{1} << 22;

void check_piece_count(std::string_view call, std::int64_t count) {
  if (count < 1 || count > kMaxPieces) {
    refuse_call("{}: the number of pieces is {}, and must be 1 to {}", call, count, kMaxPieces);
  }
}

// A dimension that is merged with another or repeated must have one stride and one scale.
void check_plain_dim(std::string_view call, const Tensor& tensor, int dim) {
  if (dim == channel_axis(tensor)) {
    refuse_call("{}: the per-channel scales of dim {} cannot follow", call, dim);
  }
  if (const auto& blocking = tensor.geometry().blocking; blocking && blocking->dim == dim) {
    refuse_call("{}: dim {} is stored in blocks; call contiguous() first", call, dim);
  }
}

std::vector<Tensor> consecutive_pieces(const Tensor& tensor, int dim, const Shape& sizes) {
  std::vector<Tensor> pieces;
  pieces.reserve(sizes.size());
  std::int64_t start = 0;
  for (const std::int64_t size : sizes) {
    pieces.push_back(stepped_view(tensor, dim, start, size, 1));
    start += size;
  }
  return pieces;
}

// The last dimension in elements of another size.
Geometry with_element_size(Geometry geometry, int from, int to) {
  if (geometry.shape.empty() || geometry.strides.back() != 1) {
    refuse_call("view: another element size needs a last dim of stride 1, but the strides are {}",
                shape_string(geometry.strides));
  }
  const auto convert = [&](std::int64_t& elements, std::string_view what) {
    const std::int64_t bytes = checked_product(elements, from);
    if (bytes % to != 0) {
      refuse_call("view: {} is {}, which is no multiple of {}", what, elements, to / from);
    }
    elements = bytes / to;
  };
  convert(geometry.shape.back(), "the last size");
  convert(geometry.offset, "the storage offset");
  for (int dim = 0; dim + 1 < rank_of(geometry.shape); ++dim) {
    convert(geometry.strides[dim], "a stride");
  }
  return geometry;
}

}  // namespace

Tensor Tensor::mT() const {
  if (dim() == 1) refuse_call("mT: it takes matrices, but the shape is {}", shape_string(shape()));
  return dim() == 0 ? t() : transpose(-2, -1);
}

Tensor Tensor::movedim(const std::vector<int>& source, const std::vector<int>& destination) const {
  if (source.size() != destination.size()) {
    refuse_call("movedim: {} source dim(s), but {} destination(s)", source.size(),
                destination.size());
  }
  const std::vector<int> from = wrap_dims("movedim", source, dim());
  const std::vector<int> to = wrap_dims("movedim", destination, dim());
  if (dim() == 0) return t();
  constexpr int kFree = -1;
  std::vector<int> order(dim(), kFree);
  for (std::size_t i = 0; i < from.size(); ++i) order[to[i]] = from[i];
  for (int old = 0; old < dim(); ++old) {
    if (std::ranges::count(from, old) == 0) *std::ranges::find(order, kFree) = old;
  }
  return permute(order);
}

Tensor Tensor::diagonal(std::int64_t offset, int dim1, int dim2) const {
  dim1 = indexed_dim("diagonal", *this, dim1);
  dim2 = indexed_dim("diagonal", *this, dim2);
  if (dim1 == dim2) refuse_call("diagonal: both dims are {}", dim1);
  check_plain_dim("diagonal", *this, dim1);
  check_plain_dim("diagonal", *this, dim2);
  const std::int64_t rows = shape()[dim1];
  const std::int64_t columns = shape()[dim2];
  offset = std::clamp(offset, -rows, columns);
  const std::int64_t row = std::max<std::int64_t>(-offset, 0);
  const std::int64_t column = std::max<std::int64_t>(offset, 0);
  const std::int64_t length = std::min(rows - row, columns - column);

  Geometry view = selected(geometry(), std::max(dim1, dim2), 0);
  view = selected(std::move(view), std::min(dim1, dim2), 0);
  if (length > 0) view.offset += row * strides()[dim1] + column * strides()[dim2];
  view.shape.push_back(length);
  view.strides.push_back(checked_sum(strides()[dim1], strides()[dim2]));
  const int axis = channel_axis(*this);
  return view_with_axis(*this, std::move(view), axis - (axis > dim1) - (axis > dim2));
}

Tensor Tensor::unfold(int dim, std::int64_t size, std::int64_t step) const {
  dim = wrap_dim("unfold", dim, this->dim());
  const std::int64_t length = shape().empty() ? 1 : shape()[dim];
  if (size < 0 || size > length || step < 1) {
    refuse_call("unfold: size {} and step {} do not fit dim {} of size {}", size, step, dim,
                length);
  }
  check_plain_dim("unfold", *this, dim);
  Geometry view = geometry();
  view.shape.push_back(size);
  view.strides.push_back(shape().empty() ? 1 : strides()[dim]);
  if (!shape().empty()) view = sliced(std::move(view), dim, 0, (length - size) / step + 1, step);
  check_shape("unfold", view.shape);
  return view_of(*this, std::move(view));
}

Tensor Tensor::unflatten(int dim, const Shape& sizes) const {
  dim = indexed_dim("unflatten", *this, dim);
  if (sizes.empty()) refuse_call("unflatten: it needs at least one size");
  const Shape parts = resolve_shape("unflatten", {shape()[dim]}, sizes);
  Shape wanted = shape();
  wanted.insert(wanted.erase(wanted.begin() + dim), parts.begin(), parts.end());
  return view(wanted);
}

Tensor Tensor::view_dtype(DataType type) const {
  check_element_type("view", type);
  if (TensorAccess::state(state_->storage->context()).recorder != nullptr) {
    refuse_call("view: a graph cannot hold a view as another type; to() converts");
  }
  Geometry view = geometry();
  if (element_bytes(type) != element_bytes(dtype())) {
    if (descriptor().format != StorageFormat::Linear) {
      refuse_call("view: '{}' is in a blocked format; call contiguous() first", descriptor().name);
    }
    view = with_element_size(std::move(view), element_bytes(dtype()), element_bytes(type));
  }
  Tensor result = view_of(*this, std::move(view), std::nullopt);
  result.state_->type = type;
  return result;
}

std::vector<Tensor> Tensor::split(std::int64_t size, int dim) const {
  dim = indexed_dim("split", *this, dim);
  const std::int64_t length = shape()[dim];
  if (size < 0 || (size == 0 && length > 0)) {
    refuse_call("split: pieces of size {} cannot cover dim {} of size {}", size, dim, length);
  }
  if (size >= length) return consecutive_pieces(*this, dim, {length});
  check_piece_count("split", ceil_div(length, size));
  Shape sizes(length / size, size);
  if (length % size != 0) sizes.push_back(length % size);
  return consecutive_pieces(*this, dim, sizes);
}

std::vector<Tensor> Tensor::split_with_sizes(const Shape& sizes, int dim) const {
  dim = indexed_dim("split", *this, dim);
  if (std::ranges::any_of(sizes, [](std::int64_t size) { return size < 0; }) ||
      std::accumulate(sizes.begin(), sizes.end(), std::int64_t{0}, checked_sum) != shape()[dim]) {
    refuse_call("split: sizes {} do not make up dim {} of size {}", shape_string(sizes), dim,
                shape()[dim]);
  }
  return consecutive_pieces(*this, dim, sizes);
}

std::vector<Tensor> Tensor::chunk(std::int64_t chunks, int dim) const {
  dim = indexed_dim("chunk", *this, dim);
  check_piece_count("chunk", chunks);
  if (shape()[dim] == 0) return consecutive_pieces(*this, dim, Shape(chunks));
  return split(ceil_div(shape()[dim], chunks), dim);
}

std::vector<Tensor> Tensor::tensor_split(std::int64_t sections, int dim) const {
  dim = indexed_dim("tensor_split", *this, dim);
  check_piece_count("tensor_split", sections);
  Shape sizes(sections, shape()[dim] / sections);
  for (std::int64_t i = 0; i < shape()[dim] % sections; ++i) ++sizes[i];
  return consecutive_pieces(*this, dim, sizes);
}

std::vector<Tensor> Tensor::tensor_split_at(const Shape& indices, int dim) const {
  dim = indexed_dim("tensor_split", *this, dim);
  std::vector<Tensor> pieces;
  pieces.reserve(indices.size() + 1);
  std::int64_t start = 0;
  for (const std::int64_t stop : indices)
    pieces.push_back(slice(dim, std::exchange(start, stop), stop));
  pieces.push_back(slice(dim, start));
  return pieces;
}

std::vector<Tensor> Tensor::unbind(int dim) const {
  dim = indexed_dim("unbind", *this, dim);
  if (shape()[dim] > 0) check_piece_count("unbind", shape()[dim]);
  std::vector<Tensor> pieces;
  pieces.reserve(shape()[dim]);
  for (std::int64_t i = 0; i < shape()[dim]; ++i) pieces.push_back(select(dim, i));
  return pieces;
}

}  // namespace npusim::driver
