#include <npusim/driver/context.h>

#include <utility>

#include "driver/shapes/geometry.h"
#include "driver/shapes/refusal.h"
#include "driver/tensor/state.h"

namespace npusim::driver {

Context::Context(std::shared_ptr<Device> device, const ContextOptions& options) {
  if (device == nullptr) refuse_call("a context needs a device");
  state_ = std::make_shared<State>(std::move(device), options);
}

Context::Context(Device& device, const ContextOptions& options)
    : Context(std::shared_ptr<Device>(&device, [](Device*) {}), options) {}

Device& Context::device() const { return *state_->device; }

Tensor Context::empty(const Shape& shape, DataType type, std::optional<Quantizer> quantizer,
                      std::string name) const {
  check_shape("empty", shape);
  return make_tensor(*this, row_major(shape),
                     {"empty", type, std::move(quantizer), std::move(name)});
}

Tensor Context::empty_strided(const Shape& shape, const Shape& strides, DataType type,
                              std::optional<Quantizer> quantizer, std::string name) const {
  check_strides("empty_strided", shape, strides);
  return make_tensor(*this, {shape, strides},
                     {"empty_strided", type, std::move(quantizer), std::move(name)});
}

Tensor Context::upload(const Array& codes, std::optional<Quantizer> quantizer,
                       std::string name) const {
  check_array("upload", codes);
  Tensor tensor = make_tensor(*this, row_major(codes.shape),
                              {"upload", codes.type, std::move(quantizer), std::move(name)});
  if (!codes.bytes.empty()) device().memory().write(tensor.descriptor().range.begin, codes.bytes);
  state_->statistics.uploaded_bytes += codes.bytes.size();
  return tensor;
}

Tensor Context::quantize(const Array& reals, const Quantizer& quantizer, DataType type,
                         std::string name) const {
  return upload(driver::quantize(reals, quantizer, type), quantizer, std::move(name));
}

ContextStatistics Context::statistics() const {
  ContextStatistics statistics = state_->statistics;
  statistics.live_bytes = state_->heap.live_bytes();
  statistics.reserved_bytes = state_->heap.reserved_bytes();
  return statistics;
}

const std::vector<std::uint32_t>& Context::last_stream() const { return state_->last_stream; }

CallRecorder* Context::set_recorder(CallRecorder* recorder) const {
  return std::exchange(state_->recorder, recorder);
}

void check_array(std::string_view call, const Array& array) {
  check_shape(call, array.shape);
  const std::size_t bytes = element_count(array.shape) * element_bytes(array.type);
  if (array.bytes.size() != bytes) {
    refuse_call("{}: {}{} takes {} bytes, but the array has {}", call, to_string(array.type),
                shape_string(array.shape), bytes, array.bytes.size());
  }
}

void check_no_open_stream(std::string_view call, const Context& context) {
  for (const ProgramBuilder* stream : TensorAccess::state(context).open_streams) {
    if (!stream->empty()) {
      refuse_call("{}: a command builder holds commands that have not run; submit it first", call);
    }
  }
}

void check_same_context(std::string_view call, const Context& context, const Tensor& tensor) {
  if (tensor.context() != context) {
    refuse_call("{}: '{}' belongs to another context; download it and upload it again", call,
                tensor.descriptor().name);
  }
}

}  // namespace npusim::driver
