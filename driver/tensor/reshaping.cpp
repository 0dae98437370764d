#include "driver/tensor/reshaping.h"

#include <algorithm>

#include "driver/shapes/geometry.h"
#include "driver/shapes/refusal.h"
#include "driver/tensor/batch.h"

namespace npusim::driver {
namespace {

enum TvmCode { kKeepSize = 0, kInferSize = -1, kKeepRest = -2, kMergeTwo = -3, kSplitOne = -4 };

void refuse_blocked_reshape(std::string_view call, const Tensor& tensor) {
  if (tensor.geometry().blocking) {
    refuse_call(
        "{}: '{}' is in a blocked format, which cannot take another shape; call "
        "contiguous() first",
        call, tensor.descriptor().name);
  }
}

std::optional<Tensor> try_view(std::string_view call, const Tensor& tensor, const Shape& shape) {
  if (shape == tensor.shape()) return view_of(tensor, tensor.geometry());
  refuse_blocked_reshape(call, tensor);
  std::optional<Quantizer> quantizer = reshaped_quantizer(call, tensor, shape);
  std::optional<Shape> strides = strides_for_view(tensor.geometry(), shape);
  if (!strides) return std::nullopt;
  Geometry geometry = {shape, std::move(*strides), tensor.storage_offset()};
  return quantizer && quantizer->is_per_channel()
             ? view_of(tensor, std::move(geometry), std::move(quantizer))
             : view_of(tensor, std::move(geometry));
}

Tensor copy_in_shape(std::string_view call, const Tensor& tensor, const Shape& shape) {
  refuse_blocked_reshape(call, tensor);
  Tensor result = make_tensor(tensor.context(), row_major(shape),
                              {call, tensor.dtype(), reshaped_quantizer(call, tensor, shape)});
  CallBatch batch(tensor.context());
  batch.copy(view_of(result, row_major(tensor.shape()), tensor.quantizer()), tensor);
  batch.run();
  return result;
}

Tensor view_or_copy(std::string_view call, const Tensor& tensor, const Shape& wanted) {
  const Shape shape = resolve_shape(call, tensor.shape(), wanted);
  if (std::optional<Tensor> view = try_view(call, tensor, shape)) return *view;
  return copy_in_shape(call, tensor, shape);
}

}  // namespace

Shape resolve_shape(std::string_view call, const Shape& from, Shape to) {
  const std::string asked = shape_string(to);
  if (std::ranges::any_of(to, [](std::int64_t size) { return size < -1; })) {
    refuse_call("{}: shape {} has a size below -1", call, asked);
  }
  if (std::ranges::count(to, -1) > 1) refuse_call("{}: shape {} has more than one -1", call, asked);
  const auto inferred = std::ranges::find(to, -1);
  if (inferred != to.end()) *inferred = 1;
  check_shape(call, to);
  const std::int64_t count = element_count(from);
  if (inferred != to.end()) {
    const std::int64_t others = element_count(to);
    if (others == 0) refuse_call("{}: the -1 in shape {} is ambiguous beside a 0", call, asked);
    *inferred = count / others;
  }
  if (element_count(to) != count) {
    refuse_call("{}: shape {} does not fit the {} elements of shape {}", call, asked, count,
                shape_string(from));
  }
  return to;
}

Shape expand_tvm_codes(const Shape& from, const Shape& codes) {
  const auto refuse_codes = [&](std::string_view why) {
    refuse_call("reshape_tvm: codes {} do not fit shape {}: {}", shape_string(codes),
                shape_string(from), why);
  };
  std::size_t next = 0;
  const auto take = [&] {
    if (next >= from.size()) refuse_codes("they use more dims than there are");
    return from[next++];
  };
  Shape shape;
  for (std::size_t i = 0; i < codes.size(); ++i) {
    if (codes[i] == kKeepSize) {
      shape.push_back(take());
    } else if (codes[i] == kKeepRest) {
      while (next < from.size()) shape.push_back(take());
    } else if (codes[i] == kMergeTwo) {
      shape.push_back(take());
      shape.back() *= take();
    } else if (codes[i] == kSplitOne) {
      if (i + 2 >= codes.size()) refuse_codes("-4 needs two sizes after it");
      const Shape halves = resolve_shape("reshape_tvm", {take()}, {codes[i + 1], codes[i + 2]});
      shape.insert(shape.end(), halves.begin(), halves.end());
      i += 2;
    } else {
      if (codes[i] < kInferSize) refuse_codes("there is no code below -4");
      shape.push_back(codes[i]);
      ++next;
    }
  }
  return shape;
}

std::optional<Quantizer> reshaped_quantizer(std::string_view call, const Tensor& tensor,
                                            const Shape& shape) {
  const std::optional<Quantizer>& quantizer = tensor.quantizer();
  if (!quantizer || !quantizer->is_per_channel()) return quantizer;
  const int axis = quantizer->axis();
  const std::int64_t outer = element_count(std::span(tensor.shape()).first(axis));
  for (int dim = 0; dim < rank_of(shape); ++dim) {
    if (shape[dim] == tensor.shape()[axis] && element_count(std::span(shape).first(dim)) == outer) {
      return Quantizer::per_channel(quantizer->scales(), quantizer->zero_points(), dim);
    }
  }
  refuse_call("{}: dim {} of shape {} has per-channel scales, and shape {} does not keep it", call,
              axis, shape_string(tensor.shape()), shape_string(shape));
}

Tensor Tensor::view(const Shape& shape) const {
  if (auto result = try_view("view", *this, resolve_shape("view", this->shape(), shape))) {
    return *result;
  }
  refuse_call("view: no strides give shape {} from shape {} with strides {}; reshape() would copy",
              shape_string(shape), shape_string(this->shape()), shape_string(strides()));
}

Tensor Tensor::reshape(const Shape& shape) const { return view_or_copy("reshape", *this, shape); }

Tensor Tensor::reshape_tvm(const Shape& codes) const {
  return view_or_copy("reshape_tvm", *this, expand_tvm_codes(shape(), codes));
}

Tensor Tensor::flatten(int start_dim, int end_dim) const {
  const int first = wrap_dim("flatten", start_dim, dim());
  const int last = wrap_dim("flatten", end_dim, dim());
  if (first > last) refuse_call("flatten: start_dim {} is after end_dim {}", start_dim, end_dim);
  if (dim() == 0) return view({1});
  Shape flat = shape();
  flat[first] = element_count(std::span(shape()).subspan(first, last - first + 1));
  flat.erase(flat.begin() + first + 1, flat.begin() + last + 1);
  return view_or_copy("flatten", *this, flat);
}

Tensor Tensor::ravel() const {
  return is_contiguous() ? view_or_copy("ravel", *this, {numel()})
                         : copy_in_shape("ravel", *this, {numel()});
}

}  // namespace npusim::driver
