#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace npusim {

// Decodes an MLW bitstream into weights in -255..255. Throws DeviceFault (BadWeights) if it is
// malformed or holds more than `max_weights`.
std::vector<std::int16_t> decode_mlw(std::span<const std::uint8_t> stream,
                                     std::uint64_t max_weights);

}  // namespace npusim
