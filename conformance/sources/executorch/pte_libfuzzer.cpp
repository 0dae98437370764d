// libFuzzer target for .pte and .bpte files, and for the host's kernels on what they ask.
#include <npusim/conformance/host.h>

#include <cstddef>
#include <cstdint>

#include "conformance/report/model_info.h"
#include "conformance/tensors/tensor_fit.h"

namespace {

constexpr std::uint64_t kFuzzMemoryBytes = 256 << 10;

void run_if_small(const npusim::driver::Model& model) {
  std::uint64_t bytes = model.planned_bytes;
  for (const npusim::driver::ModelTensor& tensor : model.tensors) bytes += tensor.bytes();
  if (bytes > kFuzzMemoryBytes) return;
  const auto device = npusim::make_fast_device(model.config);
  device->memory().set_limit(16 * kFuzzMemoryBytes);
  npusim::driver::Session(model, *device,
                          {.host = npusim::conformance::make_host_executor(),
                           .cycle_limit = 20'000,
                           .cpu = npusim::driver::CpuMode::Skip,
                           .loop_limit = 8})
      .run(npusim::conformance::random_inputs(model, 1));
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    const npusim::driver::Model model = npusim::driver::parse_program({data, data + size}, "fuzz");
    npusim::conformance::model_info_text(model);
    if (model.lone_delegate) run_if_small(*model.lone_delegate);
    run_if_small(model);
  } catch (const npusim::Error&) {
    return 0;
  } catch (const npusim::DeviceFault&) {
    return 0;
  }
  return 0;
}
