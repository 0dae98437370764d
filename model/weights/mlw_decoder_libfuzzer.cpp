// Any bytes decode to weights in range, or fault.
#include <npusim/model/error.h>

#include <cstdlib>

#include "model/weights/mlw_decoder.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    for (const std::int16_t weight : npusim::decode_mlw({data, size}, 1 << 20)) {
      if (std::abs(weight) > 255) std::abort();
    }
  } catch (const npusim::DeviceFault&) {
    return 0;
  }
  return 0;
}
