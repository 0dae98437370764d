// libFuzzer target for every model loader, and for a session's use of what they accept.
#include <npusim/driver/model.h>
#include <npusim/driver/session.h>

#include <cstddef>
#include <cstdint>

#include "driver/formats/region_use.h"

namespace {

constexpr std::uint64_t kFuzzMemoryBytes = 4 << 20;

void run_if_small(const npusim::driver::Model& model) {
  std::uint64_t bytes = 0;
  for (const npusim::driver::ModelTensor& tensor : model.tensors) {
    bytes += tensor.bytes();
    if (bytes > kFuzzMemoryBytes) return;
  }
  std::vector<npusim::Array> inputs;
  inputs.reserve(model.inputs.size());
  for (const int index : model.inputs) {
    inputs.push_back(npusim::Array::zeros(model.tensors[index].type, model.tensors[index].shape));
  }
  const auto device = npusim::make_fast_device(model.config);
  device->memory().set_limit(kFuzzMemoryBytes);
  npusim::driver::Session(model, *device, {.cycle_limit = 500, .poison_scratch = true}).run(inputs);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    const npusim::driver::Model model = npusim::driver::parse_model({data, data + size}, "fuzz");
    npusim::driver::addressed_region_bytes(model);
    run_if_small(model);
  } catch (const npusim::Error&) {
    return 0;
  } catch (const npusim::DeviceFault&) {
    return 0;
  }
  return 0;
}
