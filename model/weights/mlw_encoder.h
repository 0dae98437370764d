#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace npusim {

inline constexpr int kMaxWeight = 255;

// Encodes weights, already in the hardware's order, as an MLW bitstream of 16 n bytes. No weights
// give no bytes. Throws Error for a magnitude above kMaxWeight.
std::vector<std::uint8_t> encode_mlw(std::span<const std::int16_t> weights);

}  // namespace npusim
