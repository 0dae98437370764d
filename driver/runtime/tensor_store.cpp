#include "driver/runtime/tensor_store.h"

#include <algorithm>

#include "driver/formats/dim_order.h"
#include "driver/formats/real_zeros.h"

namespace npusim::driver {

TensorStore::TensorStore(const Model& model, Memory& memory, const Regions& regions)
    : model_(model),
      memory_(memory),
      regions_(regions),
      own_(model.tensors.size()),
      unknown_tensors_(model.tensors.size()) {
  std::uint64_t end = 0;
  for (const ModelTensor& tensor : model.tensors) {
    if (tensor.planned_offset) end = std::max(end, *tensor.planned_offset + tensor.bytes());
  }
  planned_.resize(end);
}

void TensorStore::reset() {
  std::ranges::fill(planned_, 0);
  for (int index = 0; index < std::ssize(model_.tensors); ++index) {
    const bool fixed = index < std::ssize(model_.graph.tensors) &&
                       model_.graph.tensors[index].is_constant() &&
                       !model_.tensors[index].shape.empty();
    // A large constant is not copied again for each sample. A scalar may be a loop's counter.
    if (!fixed) own_[index].reset();
    unknown_tensors_[index] = false;
  }
  unknown_planned_.clear();
  for (const int index : model_.variables) write_stored(index, initial_bytes(index));
}

Bytes TensorStore::initial_bytes(int index) const {
  if (index < std::ssize(model_.graph.tensors) && model_.graph.tensors[index].is_constant()) {
    return model_.graph.tensors[index].constant().bytes;
  }
  const ModelTensor& tensor = model_.tensors[index];
  return real_zeros(tensor.type, tensor.shape, tensor.quantization).bytes;
}

Array TensorStore::read(int index) const {
  const ModelTensor& tensor = model_.tensors[index];
  return {tensor.type, tensor.shape, from_memory_order(tensor, read_stored(index))};
}

void TensorStore::write(int index, Bytes bytes) {
  write_stored(index, to_memory_order(model_.tensors[index], std::move(bytes)));
}

Bytes TensorStore::read_stored(int index) const {
  const ModelTensor& tensor = model_.tensors[index];
  if (tensor.planned_offset) {
    const ByteSpan bytes = ByteSpan(planned_).subspan(*tensor.planned_offset, tensor.bytes());
    return {bytes.begin(), bytes.end()};
  }
  if (!tensor.placement) return own_[index] ? own_[index]->bytes : initial_bytes(index);
  Bytes bytes(tensor.bytes());
  memory_.read(address_of(*tensor.placement), bytes);
  return bytes;
}

void TensorStore::write_stored(int index, Bytes bytes) {
  const ModelTensor& tensor = model_.tensors[index];
  if (tensor.planned_offset) {
    std::ranges::copy(bytes, planned_.data() + *tensor.planned_offset);
  } else if (tensor.placement) {
    memory_.write(address_of(*tensor.placement), bytes);
  } else {
    own_[index] = Array{tensor.type, tensor.shape, std::move(bytes)};
  }
  set_known(index, true);
}

Array* TensorStore::own_array(int index) {
  const ModelTensor& tensor = model_.tensors[index];
  if (tensor.placement || tensor.planned_offset || !tensor.dim_order.empty()) return nullptr;
  if (!own_[index]) own_[index] = read(index);
  return &*own_[index];
}

bool TensorStore::is_known(int index) const {
  const ModelTensor& tensor = model_.tensors[index];
  if (!tensor.planned_offset) return !unknown_tensors_[index];
  if (unknown_planned_.empty()) return true;
  const auto begin = unknown_planned_.begin() + static_cast<std::ptrdiff_t>(*tensor.planned_offset);
  const auto end = begin + static_cast<std::ptrdiff_t>(tensor.bytes());
  return std::find(begin, end, true) == end;
}

void TensorStore::set_known(int index, bool known) {
  const ModelTensor& tensor = model_.tensors[index];
  unknown_tensors_[index] = !known;
  if (!tensor.planned_offset || (known && unknown_planned_.empty())) return;
  unknown_planned_.resize(planned_.size());
  std::fill_n(unknown_planned_.begin() + static_cast<std::ptrdiff_t>(*tensor.planned_offset),
              tensor.bytes(), !known);
}

}  // namespace npusim::driver
