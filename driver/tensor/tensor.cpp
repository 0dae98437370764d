// A tensor's properties, and its way back to the host.
#include <npusim/driver/tensor.h>

#include <cstring>

#include "driver/shapes/geometry.h"
#include "driver/shapes/refusal.h"
#include "driver/tensor/state.h"

namespace npusim::driver {
namespace {

// The view of single bytes. Storages in a blocked format have views of one element size only.
Geometry byte_geometry(const Tensor& tensor) {
  const int bytes = element_bytes(tensor.dtype());
  Geometry geometry = tensor.geometry();
  for (std::int64_t& stride : geometry.strides) stride *= bytes;
  geometry.offset *= bytes;
  geometry.shape.push_back(bytes);
  geometry.strides.push_back(1);
  return geometry;
}

}  // namespace

Tensor TensorAccess::tensor(std::shared_ptr<TensorStorage> storage, Geometry geometry,
                            SharedQuantizer quantizer) {
  return Tensor(std::make_shared<Tensor::State>(std::move(storage), std::move(geometry),
                                                std::move(quantizer)));
}

Tensor::Tensor(std::shared_ptr<State> state) : state_(std::move(state)) {}

Context Tensor::context() const { return state_->storage->context(); }
DataType Tensor::dtype() const { return state_->type; }
const std::optional<Quantizer>& Tensor::quantizer() const { return *state_->quantizer; }
const Geometry& Tensor::geometry() const { return state_->geometry; }
std::int64_t Tensor::numel() const { return element_count(shape()); }
const StorageDescriptor& Tensor::descriptor() const { return state_->storage->descriptor(); }
TensorPlace Tensor::placement() const { return state_->storage->placement; }
std::uint64_t Tensor::storage_id() const { return state_->storage->id(); }

void Tensor::place_(TensorPlace placement) const {
  check_no_open_stream("place_", context());
  state_->storage->placement = placement;
  TensorAccess::state(state_->storage->context()).places_storages = true;
}

std::int64_t Tensor::size(int dim) const {
  if (shape().empty()) refuse_call("size: a 0-dim tensor has no dim {}", dim);
  return shape()[wrap_dim("size", dim, this->dim())];
}

bool Tensor::is_contiguous(MemoryFormat format) const {
  if (format != MemoryFormat::ChannelsLast) return same_layout(geometry(), row_major(shape()));
  return dim() == 4 && same_steps(geometry(), channels_last(shape()));
}

bool Tensor::matches_descriptor() const {
  return dtype() == descriptor().type && storage_offset() == 0 &&
         same_layout(geometry(), state_->storage->whole());
}

bool Tensor::aliases(const Tensor& other) const { return state_->storage == other.state_->storage; }

bool Tensor::overlaps(const Tensor& other) const {
  if (!aliases(other)) return false;
  if (element_bytes(dtype()) == element_bytes(other.dtype())) {
    return share_elements(geometry(), other.geometry());
  }
  return share_elements(byte_geometry(*this), byte_geometry(other));
}

Array Tensor::download() const {
  const std::int64_t bytes = element_bytes(dtype());
  if (static_cast<std::uint64_t>(numel() * bytes) >
      std::max(Memory::kDefaultLimitBytes, descriptor().range.size())) {
    refuse_call("download: shape {} takes {} bytes, and the limit is {}", shape_string(shape()),
                numel() * bytes, Memory::kDefaultLimitBytes);
  }
  Array array = Array::zeros(dtype(), shape());
  if (array.bytes.empty()) return array;

  const ElementRange range = reach_of(geometry());
  std::vector<std::uint8_t> span((range.end - range.begin) * bytes);
  auto& context = TensorAccess::state(state_->storage->context());
  if (context.recorder != nullptr) context.recorder->record_download(*this, false);
  context.device->memory().read(descriptor().range.begin + range.begin * bytes, span);
  context.statistics.downloaded_bytes += span.size();
  if (is_contiguous()) {
    array.bytes = std::move(span);
    return array;
  }
  std::uint8_t* next = array.bytes.data();
  for_each_offset(geometry(), [&](std::int64_t offset) {
    std::memcpy(next, &span[(offset - range.begin) * bytes], bytes);
    next += bytes;
  });
  return array;
}

Array Tensor::dequantize() const {
  if (!quantizer()) refuse_call("dequantize: '{}' has no quantizer", descriptor().name);
  return driver::dequantize(download(), *quantizer());
}

void check_writable(std::string_view call, const Tensor& tensor) {
  if (overlaps_itself(tensor.geometry())) {
    refuse_call("{}: elements of the destination share memory, as it has shape {} and strides {}",
                call, shape_string(tensor.shape()), shape_string(tensor.strides()));
  }
}

std::string to_string(const Tensor& tensor) {
  std::string text = fmt::format("{}{} of '{}', strides {}, offset {}", to_string(tensor.dtype()),
                                 shape_string(tensor.shape()), tensor.descriptor().name,
                                 shape_string(tensor.strides()), tensor.storage_offset());
  if (const auto& blocking = tensor.geometry().blocking) {
    text += fmt::format(", dim {} in blocks of {}", blocking->dim, blocking->size);
  }
  if (const auto& quantizer = tensor.quantizer()) {
    text += quantizer->is_per_channel() ? fmt::format(", scales along dim {}", quantizer->axis())
                                        : fmt::format(", scale {}, zero point {}",
                                                      quantizer->scale(), quantizer->zero_point());
  }
  return text;
}

}  // namespace npusim::driver
