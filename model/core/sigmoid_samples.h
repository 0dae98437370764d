#pragma once

#include <cstdint>
#include <span>

namespace npusim {

// The 256 samples of the sigmoid, at steps of 1/24, that a U55's tanh and sigmoid interpolate.
std::span<const std::uint16_t> sigmoid_samples();

}  // namespace npusim
