// libFuzzer target for the reader of C arrays as tensors, streams and constants.
#include <npusim/model/error.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "driver/formats/c_declarations.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view source(reinterpret_cast<const char*>(data), size);
  try {
    npusim::driver::c_arrays(source, "a");
    npusim::driver::parse_c_tensor(source, npusim::DataType::Int16, {2, 3});
  } catch (const npusim::Error&) {
    return 0;
  }
  return 0;
}
