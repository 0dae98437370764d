// libFuzzer target for firmware images: what is accepted must have segments inside its bytes.
#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "sim/firmware/image.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    const npusim::sim::firmware::Image image({data, data + size});
    for (const auto& segment : image.segments()) {
      const npusim::ByteSpan bytes = image.bytes_of(segment);
      [[maybe_unused]] const volatile int ends = bytes.front() + bytes.back();
      if (image.place(segment.address).empty()) std::abort();
    }
  } catch (const npusim::Error&) {
    return 0;
  }
  return 0;
}
