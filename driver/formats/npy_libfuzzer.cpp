// libFuzzer target for the .npy reader: what it accepts must survive being written and read again.
#include <npusim/driver/files.h>
#include <npusim/model/error.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  npusim::Array array;
  try {
    array = npusim::driver::parse_npy({data, size});
  } catch (const npusim::Error&) {
    return 0;
  }
  if (npusim::driver::parse_npy(npusim::driver::to_npy(array)) != array) std::abort();
  return 0;
}
