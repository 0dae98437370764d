// The bias and scale of one output channel, as CONV and DEPTHWISE read them.
#pragma once

#include <npusim/model/operation.h>

#include <cstdint>

#include "model/core/weight_source.h"

namespace npusim::u55 {

struct ScaleRecord {
  std::int64_t bias = 0;  // 40 bits
  Scale scale;

  static ScaleRecord read(const std::uint8_t* bytes) {
    std::uint64_t raw_bias = 0;
    std::uint32_t multiplier = 0;
    for (int i = 0; i < 5; ++i) raw_bias |= std::uint64_t{bytes[i]} << (8 * i);
    for (int i = 0; i < 4; ++i) multiplier |= std::uint32_t{bytes[5 + i]} << (8 * i);
    return {static_cast<std::int64_t>(raw_bias << 24) >> 24, {multiplier, bytes[9] & 63}};
  }

  void write(std::uint8_t* bytes) const {
    for (int i = 0; i < 5; ++i) bytes[i] = static_cast<std::uint8_t>(bias >> (8 * i));
    for (int i = 0; i < 4; ++i) {
      bytes[5 + i] = static_cast<std::uint8_t>(scale.multiplier >> (8 * i));
    }
    bytes[9] = static_cast<std::uint8_t>(scale.shift);
  }
};

}  // namespace npusim::u55
