// libFuzzer target for the reader of layouts.
#include <npusim/model/error.h>

#include <cstddef>
#include <cstdint>

#include "driver/formats/layout.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    npusim::driver::parse_layout({reinterpret_cast<const char*>(data), size});
  } catch (const npusim::Error&) {
    return 0;
  }
  return 0;
}
