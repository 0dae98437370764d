// The fast weight format: a header of 32 bytes, then a code of 8, 4 or 2 bits for each weight.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace npusim::u85 {

// Throws DeviceFault (BadWeights) unless the stream has the length that `count` weights take.
std::vector<std::int16_t> decode_fast_weights(std::span<const std::uint8_t> stream,
                                              std::uint64_t count);

}  // namespace npusim::u85
