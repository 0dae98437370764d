// The envelope, COP1 or COP2, in which Vela hands a command stream to the driver.
#pragma once

#include <npusim/model/config.h>

#include <cstdint>
#include <vector>

#include "model/base/bytes.h"

namespace npusim::driver {

inline constexpr std::uint64_t kMaxStreamBytes = 16 << 20;  // the hardware's limit

struct Payload {
  NpuConfig config;
  std::vector<std::uint32_t> words;
  bool separate_io_regions = false;
};

// Throws Error unless a stream can have that size.
std::vector<std::uint32_t> read_stream_words(ByteSpan bytes);

// Throws Error for a damaged payload, and for one that Arm's driver would refuse on every U55 and
// U65.
Payload parse_payload(ByteSpan bytes);

}  // namespace npusim::driver
