#include "model/core/sigmoid_samples.h"

#include <array>
#include <cmath>

namespace npusim {

std::span<const std::uint16_t> sigmoid_samples() {
  static const auto samples = [] {
    std::array<std::uint16_t, 256> table{};
    for (std::size_t i = 0; i < table.size(); ++i) {
      table[i] = std::lround(65536 / (1 + std::exp(-static_cast<double>(i) / 24)));
    }
    // TFLite's table, which Vela's streams must match, lies one above the rounded curve here.
    for (const int i : {4,  8,  12, 14, 15, 16, 17, 19, 20,  21,  22,  25,  27,  28, 29,
                        30, 31, 33, 34, 35, 37, 39, 40, 41,  43,  44,  45,  46,  49, 50,
                        54, 62, 63, 64, 66, 82, 86, 93, 100, 103, 112, 116, 135, 255}) {
      ++table[i];
    }
    return table;
  }();
  return samples;
}

}  // namespace npusim
