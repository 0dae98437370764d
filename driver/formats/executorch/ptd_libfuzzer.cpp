// libFuzzer target for ExecuTorch's external data.
#include <cstddef>
#include <cstdint>

#include "driver/formats/executorch/container.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    for (const auto& [key, bytes] : npusim::driver::executorch::read_external_data({data, size})) {
      const bool inside =
          bytes.empty() || (bytes.data() >= data && bytes.data() + bytes.size() <= data + size);
      if (!inside) __builtin_trap();
    }
  } catch (const npusim::Error&) {
    return 0;
  }
  return 0;
}
