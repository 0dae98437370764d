// The calls that change which elements a tensor stands for.
#include <algorithm>
#include <utility>

#include "driver/shapes/geometry.h"
#include "driver/shapes/refusal.h"
#include "driver/tensor/batch.h"

namespace npusim::driver {
namespace {

void become(const Tensor& tensor, const Tensor& view) {
  TensorAccess::state(tensor).geometry = view.geometry();
  TensorAccess::state(tensor).quantizer = TensorAccess::state(view).quantizer;
}

// Moves the storage's bytes to the start of a larger place, which `view` reaches the end of.
void grow_storage(const Tensor& tensor, const Geometry& view) {
  const Context context = tensor.context();
  check_no_open_stream("resize_", context);
  if (TensorAccess::state(context).recorder != nullptr) {
    refuse_call("resize_: a graph cannot hold a storage that grows");
  }
  const Tensor larger =
      make_tensor(context, view.offset == 0 ? view : row_major({reach_of(view).end}),
                  {"resize_", tensor.dtype(), std::nullopt, tensor.descriptor().name});
  const ByteRange old = tensor.descriptor().range;
  const std::uint8_t* bytes = old.empty() ? nullptr : context.device().memory().find(old);
  // Fresh memory is poisoned already, and a copy of it would count as a read of unwritten bytes.
  const auto is_poison = [](std::uint8_t byte) { return byte == Memory::kPoisonByte; };
  TensorStorage& storage = *TensorAccess::state(tensor).storage;
  if (!std::all_of(bytes, bytes + old.size(), is_poison)) {
    const Geometry all = row_major({storage.elements(tensor.dtype())});
    CallBatch batch(context);
    batch.copy(view_of(larger, all), view_of(tensor, all));
    batch.run();
  }
  storage.swap_bytes(*TensorAccess::state(larger).storage);
}

}  // namespace

void Tensor::as_strided_(const Shape& shape, const Shape& strides,
                         std::optional<std::int64_t> storage_offset) const {
  become(*this, as_strided(shape, strides, storage_offset));
}

void Tensor::transpose_(int dim0, int dim1) const { become(*this, transpose(dim0, dim1)); }
void Tensor::t_() const { become(*this, t()); }
void Tensor::squeeze_(std::optional<int> dim) const {
  become(*this, dim ? squeeze(*dim) : squeeze());
}
void Tensor::unsqueeze_(int dim) const { become(*this, unsqueeze(dim)); }

void Tensor::resize_(const Shape& shape, MemoryFormat format) const {
  check_shape("resize_", shape);
  const bool to_channels_last = format == MemoryFormat::ChannelsLast;
  if (shape == this->shape() && !to_channels_last) return;
  if (to_channels_last && shape.size() != 4) {
    refuse_call("resize_: channels-last needs rank 4, but the shape is {}", shape_string(shape));
  }
  if (channel_axis(*this) != kNoChannelAxis || descriptor().format != StorageFormat::Linear ||
      dtype() != descriptor().type) {
    refuse_call(
        "resize_: it takes no per-channel scales, blocked format or view as another type, but got "
        "{}",
        to_string(*this));
  }
  Geometry view = to_channels_last ? channels_last(shape) : row_major(shape);
  view.offset = storage_offset();
  if (element_count(shape) > 0 && reach_of(view).end > state_->storage->elements(dtype())) {
    grow_storage(*this, view);
  }
  state_->geometry = std::move(view);
}

}  // namespace npusim::driver
