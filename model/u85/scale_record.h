// The bias and scale of one output channel. With 32-bit accumulators the bias has 4 bytes and the
// multiplier 4; with 48-bit ones, 6 and 2. The shift follows.
#pragma once

#include <cstdint>

#include "model/base/unaligned.h"
#include "model/core/weight_source.h"

namespace npusim::u85 {

constexpr int record_bias_bits(int accumulator_bits) { return accumulator_bits == 32 ? 32 : 48; }
constexpr int record_multiplier_bits(int accumulator_bits) {
  return 63 - record_bias_bits(accumulator_bits);
}

inline OutputScaling read_scale_record(const std::uint8_t* bytes, int accumulator_bits) {
  const int bits = record_bias_bits(accumulator_bits);
  const auto word = load_unaligned<std::uint64_t>(bytes);
  return {static_cast<std::int64_t>(word << (64 - bits)) >> (64 - bits),
          {static_cast<std::uint32_t>(word << 1 >> (bits + 1)), bytes[8] & 63}};
}

// The values must fit their fields.
inline void write_scale_record(const OutputScaling& record, int accumulator_bits,
                               std::uint8_t* bytes) {
  const int bits = record_bias_bits(accumulator_bits);
  const std::uint64_t bias = static_cast<std::uint64_t>(record.bias) << (64 - bits) >> (64 - bits);
  store_unaligned(bytes, bias | std::uint64_t{record.scale.multiplier} << bits);
  store_unaligned(bytes + 8, static_cast<std::uint16_t>(record.scale.shift));
}

}  // namespace npusim::u85
