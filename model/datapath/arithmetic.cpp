#include "model/datapath/arithmetic.h"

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

std::int64_t tanh_activation(std::int64_t value) {
  const std::int64_t t = interpolate_sigmoid(value, 8);
  return (value >= 0 ? t - (1 << 23) + 128 : (1 << 23) - t + 127) >> 8;
}

std::int64_t sigmoid_activation(std::int64_t value) {
  const std::int64_t t = interpolate_sigmoid(value, 9);
  return (value >= 0 ? t + 512 : (1 << 25) - t + 511) >> 10;
}

// The hardware's formula is unknown. This one gives TFLite's results from Vela's tables.
std::int64_t interpolate_curve(Activation::Function function, std::span<const std::uint8_t> table,
                               std::int64_t value) {
  const bool tanh = function == Activation::Function::TableTanh;
  const int bits = tanh ? 8 : 9;
  const std::int64_t step = std::int64_t{1} << bits;
  const std::int64_t negative = value < 0;
  const std::int64_t position = std::clamp(value - negative, -256 * step, 256 * step - 1);
  const std::uint8_t* pair = &table[((position >> bits) + 256) * 4];
  const std::int64_t t =
      load_unaligned<std::int16_t>(pair) * step +
      load_unaligned<std::int16_t>(pair + 2) * ((position & (step - 1)) + negative);
  return tanh ? (t + 128 - negative) >> 8 : (t + (1 << 24) + 512 - negative) >> 10;
}

}  // namespace npusim
