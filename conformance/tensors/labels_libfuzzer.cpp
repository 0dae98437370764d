// libFuzzer target for the reader of label files.
#include <npusim/model/error.h>

#include <cstddef>
#include <cstdint>

#include "conformance/tensors/labels.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    npusim::conformance::parse_labels({data, size});
  } catch (const npusim::Error&) {
    return 0;
  }
  return 0;
}
