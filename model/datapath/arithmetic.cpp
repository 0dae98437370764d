#include "model/datapath/arithmetic.h"

#include <array>
#include <cmath>
#include <cstdlib>

#include "model/base/unaligned.h"

namespace npusim {
namespace {

// The sigmoid of |value|, scaled by 2^(16 + fraction_bits).
std::int64_t interpolate_sigmoid(std::int64_t value, int fraction_bits) {
  const std::span<const std::uint16_t> samples = sigmoid_samples();
  const std::int64_t magnitude = std::abs(value);
  const std::int64_t index = magnitude >> fraction_bits;
  if (index >= 255) return fraction_bits == 8 ? 0xFFFF00 : 0x1FFFC00;
  const std::int64_t fraction = magnitude - (index << fraction_bits);
  return (std::int64_t{samples[index]} << fraction_bits) +
         fraction * (samples[index + 1] - samples[index]);
}

}  // namespace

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

std::int64_t tanh_activation(std::int64_t value) {
  const std::int64_t t = interpolate_sigmoid(value, 8);
  return (value >= 0 ? t - (1 << 23) + 128 : (1 << 23) - t + 127) >> 8;
}

std::int64_t sigmoid_activation(std::int64_t value) {
  const std::int64_t t = interpolate_sigmoid(value, 9);
  return (value >= 0 ? t + 512 : (1 << 25) - t + 511) >> 10;
}

std::int64_t look_up(const KernelOperation& op, std::span<const std::uint8_t> table,
                     std::int64_t value) {
  const DataType range = op.output_range();
  const std::int64_t position = value - min_value(range);
  if (element_bytes(range) == 1) {
    return load_integer(&table[(position & 255) * element_bytes(op.ofm.type)], op.ofm.type);
  }
  const std::uint8_t* pair = &table[(position >> 7 & 511) * 4];
  const std::int64_t slope = load_unaligned<std::int16_t>(pair + 2);
  return wrap_signed(load_unaligned<std::int16_t>(pair) + ((slope * (position & 127) + 64) >> 7),
                     16);
}

}  // namespace npusim
