// The calls that write elements. Each goes through its destination's own storage, on the device.
#include <algorithm>

#include "driver/shapes/geometry.h"
#include "driver/shapes/refusal.h"
#include "driver/tensor/batch.h"

namespace npusim::driver {
namespace {

Geometry dense_like(std::string_view call, const Tensor& tensor, MemoryFormat format) {
  if (format == MemoryFormat::Contiguous) return row_major(tensor.shape());
  if (format == MemoryFormat::Preserve) {
    return dense_in_order(tensor.shape(), stride_order(tensor.geometry()));
  }
  if (tensor.dim() != 4) {
    refuse_call("{}: channels-last needs rank 4, but the shape is {}", call,
                shape_string(tensor.shape()));
  }
  return channels_last(tensor.shape());
}

// A tensor of the same shape, type and quantizer. Preserve keeps a blocked format too.
Tensor make_like(std::string_view call, CallBatch& batch, const Tensor& tensor,
                 MemoryFormat format) {
  TensorRecipe recipe = {call, tensor.dtype(), tensor.quantizer()};
  const std::optional<Blocking>& blocking = tensor.geometry().blocking;
  if (!blocking || format != MemoryFormat::Preserve) {
    return make_tensor(batch.context(), dense_like(call, tensor, format), std::move(recipe));
  }
  const Geometry& whole = TensorAccess::state(tensor).storage->whole();
  if (blocking != whole.blocking || tensor.shape().size() != whole.shape.size()) {
    refuse_call("{}: this view of '{}' has no blocked format to keep; call contiguous() first",
                call, tensor.descriptor().name);
  }
  return make_tensor_in_format(batch, tensor.shape(), tensor.descriptor().format,
                               static_cast<int>(blocking->size), std::move(recipe));
}

Tensor copy_of(std::string_view call, const Tensor& tensor, MemoryFormat format) {
  CallBatch batch(tensor.context());
  Tensor result = make_like(call, batch, tensor, format);
  batch.copy(result, tensor);
  batch.run();
  return result;
}

// Whether the strides rise in the order C, W, H, N, gaps allowed. This is how PyTorch tells that a
// tensor is meant to be channels-last.
bool rises_from_channels(const Geometry& geometry) {
  const int rank = rank_of(geometry.shape);
  if (geometry.blocking || rank < 4 || rank > 5 || element_count(geometry.shape) == 0) return false;
  const std::int64_t channel_stride = geometry.strides[1];
  std::int64_t least = channel_stride * geometry.shape[1];
  for (int dim = rank - 1; dim > 1; --dim) {
    if (geometry.strides[dim] < least) return false;
    least = geometry.strides[dim] * geometry.shape[dim];
  }
  return channel_stride > 0 && least > channel_stride && geometry.strides[0] >= least;
}

void check_copy_shapes(const Shape& destination, const Shape& source) {
  if (broadcast_shapes("copy_", destination, source) != destination) {
    refuse_call("copy_: the source's shape {} does not broadcast to the destination's {}",
                shape_string(source), shape_string(destination));
  }
}

// The quantizer that the destination has after the copy.
std::optional<Quantizer> quantizer_after_copy(const Tensor& destination, const Tensor& source) {
  const std::optional<Quantizer>& old = destination.quantizer();
  if (old.has_value() != source.quantizer().has_value()) {
    refuse_call("copy_: only the {} is quantized; with_quantizer() gives the same integers",
                old ? "destination" : "source");
  }
  if (!old) return old;
  if (destination.dtype() != source.dtype() ||
      old->is_per_channel() != source.quantizer()->is_per_channel()) {
    refuse_call("copy_: quantized tensors need one type and scheme, but got {} from {}",
                to_string(destination), to_string(source));
  }
  std::optional<Quantizer> handed = source.expand(destination.shape()).quantizer();
  const auto& state = TensorAccess::state(destination);
  const bool whole = destination.numel() == element_count(state.storage->whole().shape);
  const bool all_views_follow = state.quantizer.use_count() == state.storage->quantized_views;
  if (handed != old && !(whole && all_views_follow)) {
    refuse_call(
        "copy_: the source's quantizer differs, and {} of '{}' would keep the old one; "
        "identity() requantizes",
        whole ? "other views" : "the rest", destination.descriptor().name);
  }
  return handed;
}

// Each channel has a scale of its own, and so an operation of its own.
void requantize_channels(const Tensor& destination, const Tensor& source) {
  if (source.dtype() == DataType::Int32 || destination.dtype() == DataType::Int32) {
    refuse_call(
        "copy_: per-channel scales are requantized for 8 and 16 bits only, but got {} from {}",
        to_string(destination), to_string(source));
  }
  CallBatch batch(destination.context());
  Tensor channels = source;
  if (destination.overlaps(source)) {
    channels = make_like("copy_", batch, source, MemoryFormat::Contiguous);
    batch.copy(channels, source);
  }
  channels = channels.expand(destination.shape());
  const Quantizer& from = *channels.quantizer();
  const Affine to = {destination.quantizer()->scale(), destination.quantizer()->zero_point()};
  for (std::int64_t c = 0; c < channels.size(from.axis()); ++c) {
    batch.add({.kind = CallKind::Requantize,
               .inputs = {{from.scales()[c], from.zero_points()[c]}},
               .output = to},
              {channels.select(from.axis(), c)}, destination.select(from.axis(), c));
  }
  batch.run();
}

}  // namespace

Tensor Tensor::contiguous(MemoryFormat format) const {
  if (format == MemoryFormat::Preserve) format = MemoryFormat::Contiguous;
  return is_contiguous(format) ? *this : copy_of("contiguous", *this, format);
}

Tensor Tensor::clone(MemoryFormat format) const { return copy_of("clone", *this, format); }

Tensor Tensor::empty_like(MemoryFormat format) const {
  CallBatch batch(context());
  Tensor result = make_like("empty_like", batch, *this, format);
  batch.run();
  return result;
}

Tensor Tensor::to_format(StorageFormat format, int block) const {
  const std::optional<Blocking>& blocking = geometry().blocking;
  if (format == StorageFormat::Linear && !blocking) return *this;
  if (format == descriptor().format && matches_descriptor() &&
      (format != StorageFormat::Nchwc || blocking->size == block)) {
    return *this;
  }
  CallBatch batch(context());
  Tensor result =
      make_tensor_in_format(batch, shape(), format, block, {"to_format", dtype(), quantizer()});
  batch.copy(result, *this);
  batch.run();
  return result;
}

Tensor Tensor::flip(const std::vector<int>& dims) const {
  Tensor reversed = *this;
  for (const int flipped : wrap_dims("flip", dims, dim())) {
    if (dim() == 0 || size(flipped) < 2) continue;
    reversed = stepped_view(reversed, flipped, size(flipped) - 1, size(flipped), -1);
  }
  CallBatch batch(context());
  Tensor result = make_like("flip", batch, view_of(*this, geometry(), reversed.quantizer()),
                            MemoryFormat::Preserve);
  batch.copy(result, reversed);
  batch.run();
  return result;
}

Tensor Tensor::int_repr() const {
  if (!quantizer()) refuse_call("int_repr: '{}' has no quantizer", descriptor().name);
  Geometry layout = row_major(shape());
  if (rises_from_channels(geometry())) {
    layout = dense_in_order(
        shape(), dim() == 4 ? std::vector<int>{0, 2, 3, 1} : std::vector<int>{0, 2, 3, 4, 1});
  }
  Tensor result = make_tensor(context(), std::move(layout), {"int_repr", dtype()});
  CallBatch batch(context());
  batch.copy(result, *this);
  batch.run();
  return result;
}

Tensor Tensor::repeat(const Shape& counts) const {
  if (rank_of(counts) < dim()) {
    refuse_call("repeat: {} counts are too few for a tensor of rank {}", counts.size(), dim());
  }
  if (channel_axis(*this) != kNoChannelAxis || geometry().blocking) {
    refuse_call("repeat: it takes neither per-channel scales nor a blocked format, but got {}",
                to_string(*this));
  }
  check_shape("repeat", counts);
  // Each repeated dimension is read as two, of which the outer one has stride 0.
  Geometry source = geometry();
  while (source.shape.size() < counts.size()) source = unsqueezed(source, 0);
  Shape repeated = source.shape;
  for (int i = rank_of(counts) - 1; i >= 0; --i) {
    if (counts[i] == 1) continue;
    repeated[i] = checked_product(repeated[i], counts[i]);
    source.shape.insert(source.shape.begin() + i, counts[i]);
    source.strides.insert(source.strides.begin() + i, 0);
  }
  check_shape("repeat", repeated);
  Tensor result = make_tensor(context(), row_major(repeated), {"repeat", dtype(), quantizer()});
  CallBatch batch(context());
  batch.copy(view_of(result, row_major(source.shape)), view_of(*this, source));
  batch.run();
  return result;
}

Tensor Tensor::to(DataType type) const {
  if (type == dtype()) return *this;
  check_element_type("to", type);
  check_truth_values("to", type, dtype());
  if (quantizer() &&
      (min_value(type) > min_value(dtype()) || max_value(type) < max_value(dtype()))) {
    refuse_call("to: {} does not hold every code of {}; identity() requantizes", to_string(type),
                to_string(*this));
  }
  Tensor result = make_tensor(context(), dense_like("to", *this, MemoryFormat::Preserve),
                              {"to", type, quantizer()});
  CallBatch batch(context());
  batch.copy(result, *this);
  batch.run();
  return result;
}

void Tensor::copy_(const Tensor& source) const {
  check_same_context("copy_", context(), source);
  check_copy_shapes(shape(), source.shape());
  check_writable("copy_", *this);
  check_truth_values("copy_", dtype(), source.dtype());
  if (quantizer() && channel_axis(*this) == kNoChannelAxis &&
      channel_axis(source) != kNoChannelAxis) {
    return requantize_channels(*this, source);
  }
  std::optional<Quantizer> handed = quantizer_after_copy(*this, source);
  CallBatch batch(context());
  if (!overlaps(source)) {
    batch.copy(*this, source);
  } else if (geometry() != source.geometry() || dtype() != source.dtype()) {
    const Tensor snapshot = make_like("copy_", batch, source, MemoryFormat::Contiguous);
    batch.copy(snapshot, source);
    batch.copy(*this, snapshot);
  }
  batch.run();
  *state_->quantizer = std::move(handed);
}

void Tensor::copy_(const Array& source) const {
  check_array("copy_", source);
  check_copy_shapes(shape(), source.shape);
  if (is_float(source.type)) {
    if (!quantizer()) {
      refuse_call("copy_: '{}' has no quantizer for {} values", descriptor().name,
                  to_string(source.type));
    }
    check_writable("copy_", *this);
    // Per-channel scales apply to the destination's shape, so the reals are broadcast first.
    std::vector<float> reals;
    reals.reserve(numel());
    for_each_offset(
        driver::broadcast_to(row_major(source.shape), shape()),
        [&](std::int64_t index) { reals.push_back(static_cast<float>(source.real(index))); });
    return copy_(quantize(Array::from_floats(shape(), reals), *quantizer(), dtype()));
  }
  if (source.type != dtype()) {
    std::vector<std::int64_t> codes = source.integers();
    if (dtype() == DataType::Bool) {
      for (std::int64_t& code : codes) code = code != 0 ? 1 : 0;
    }
    return copy_(Array::from_integers(dtype(), source.shape, codes));
  }
  if (source.shape != shape() || !is_contiguous() || numel() == 0) {
    return with_quantizer(std::nullopt).copy_(context().upload(source));
  }
  auto& state = TensorAccess::state(state_->storage->context());
  if (state.recorder != nullptr) state.recorder->record_other_write(*this);
  state.device->memory().write(descriptor().range.begin + storage_offset() * element_bytes(dtype()),
                               source.bytes);
  state.statistics.uploaded_bytes += source.bytes.size();
}

void check_truth_values(std::string_view call, DataType destination, DataType source) {
  if (destination == DataType::Bool && source != DataType::Bool) {
    refuse_call("{}: a copy does not turn {} into bool; compare it with 0", call,
                to_string(source));
  }
}

void Tensor::fill_(std::int64_t code) const {
  if (code < min_value(dtype()) || code > max_value(dtype())) {
    refuse_call("fill_: {} is outside {}'s range {} to {}", code, to_string(dtype()),
                min_value(dtype()), max_value(dtype()));
  }
  check_writable("fill_", *this);
  CallBatch batch(context());
  batch.fill(*this, code);
  batch.run();
}

}  // namespace npusim::driver
