// The exact arithmetic of one value. The vector loops must agree with it.
#pragma once

#include <npusim/model/operation.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>

#include "model/base/unaligned.h"
#include "model/core/operand_scales.h"
#include "model/core/sigmoid_samples.h"

namespace npusim {

__extension__ using Int128 = __int128;

// DOUBLE rounds first at this bit, as TFLite's rounding doubling multiply does.
inline constexpr int kDoubleRoundingBit = 31;

// What rounding adds to a product before it is shifted.
inline std::uint64_t rounding_addend(bool negative, int shift, Rounding rounding,
                                     int first_rounding_bit) {
  const std::uint64_t one = std::uint64_t{1} << shift;
  const bool twice = rounding == Rounding::Double || rounding == Rounding::DoubleUp;
  if (twice && shift > first_rounding_bit) {
    const std::uint64_t nudge = std::uint64_t{1} << (first_rounding_bit - 1);
    return negative && rounding == Rounding::Double ? one / 2 - nudge : one / 2 + nudge;
  }
  if (twice || rounding == Rounding::Natural) return one / 2;
  if (rounding == Rounding::AwayFromZero) return negative ? (one - 1) / 2 : one / 2;
  return rounding == Rounding::Truncate && negative ? one - 1 : 0;
}

// product / 2^shift, rounded. Beyond 2^62, far outside any clamp, only the sign and the low 48 bits
// are kept, which an output that wraps still needs.
inline std::int64_t rounded_shift(Int128 product, int shift, Rounding rounding,
                                  int first_rounding_bit = kDoubleRoundingBit) {
  product += rounding_addend(product < 0, shift, rounding, first_rounding_bit);
  constexpr Int128 kLimit = Int128{1} << 62;
  constexpr Int128 kLow = (Int128{1} << 48) - 1;
  const Int128 value = product >> shift;
  if (value >= kLimit || value < -kLimit) [[unlikely]] {
    return static_cast<std::int64_t>((value < 0 ? -kLimit : kLimit - kLow - 1) + (value & kLow));
  }
  return static_cast<std::int64_t>(value);
}

// value * multiplier / 2^shift, rounded.
inline std::int64_t rescale(std::int64_t value, Scale scale, Rounding rounding,
                            int first_rounding_bit = kDoubleRoundingBit) {
  return rounded_shift(Int128{value} * scale.multiplier, scale.shift & 63, rounding,
                       first_rounding_bit);
}

inline std::int64_t rescale(std::int64_t value, const InputScale& input) {
  return rescale(value, input.scale, input.rounding,
                 kDoubleRoundingBit - input.double_rounding_offset);
}

inline int first_rounding_bit(const KernelOperation& op) {
  return kDoubleRoundingBit - op.double_rounding_offset;
}

// The whole number that a scale multiplies by, if it is one.
inline std::optional<std::uint32_t> whole_factor(Scale scale) {
  if (scale.shift > 31 || scale.multiplier % (1U << scale.shift) != 0) return std::nullopt;
  return scale.multiplier >> scale.shift;
}

constexpr std::int64_t wrap_signed(std::int64_t value, int bits) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(value) << (64 - bits)) >> (64 - bits);
}

// Ties go away from zero. A window that is all padding averages to 0.
constexpr std::int64_t rounded_quotient(std::int64_t sum, std::int64_t count) {
  return count == 0 ? 0 : (sum + (sum < 0 ? -count : count) / 2) / count;
}

// From units of 1/12288 to units of 1/32768.
std::int64_t tanh_activation(std::int64_t value);
std::int64_t sigmoid_activation(std::int64_t value);

// The last steps of the output stage: zero point and clamp.
struct OutputClamp {
  std::int64_t zero_point = 0;
  std::int64_t min = INT32_MIN;
  std::int64_t max = INT32_MAX;

  static OutputClamp of(const KernelOperation& op) {
    using enum Activation::Overflow;
    if (op.activation.overflow == Wrap) return {op.ofm.zero_point, INT64_MIN, INT64_MAX};
    // A saturating 32-bit range ignores its registers, where Vela leaves stale values.
    if (op.activation.overflow == Saturate && element_bytes(op.output_range()) == 4) return {};
    return {op.ofm.zero_point, op.activation.min, op.activation.max};
  }
  std::int64_t operator()(std::int64_t value) const {
    return std::min(std::max(value + zero_point, min), max);
  }
};

// Gives a table's result for a clamped value.
class TableReader {
 public:
  TableReader(const KernelOperation& op, std::span<const std::uint8_t> table)
      : table_(table.data()),
        lowest_(min_value(op.output_range())),
        interpolates_(element_bytes(op.output_range()) > 1),
        type_(op.ofm.type) {}

  std::int64_t operator()(std::int64_t value) const {
    const std::int64_t position = value - lowest_;
    if (!interpolates_)
      return load_integer(table_ + (position & 255) * element_bytes(type_), type_);
    const std::uint8_t* pair = table_ + (position >> 7 & 511) * 4;
    const std::int64_t slope = load_unaligned<std::int16_t>(pair + 2);
    const std::int64_t exact = 128 * load_unaligned<std::int16_t>(pair) + slope * (position & 127);
    return element_bytes(type_) == 4 ? exact : wrap_signed((exact + 64) >> 7, 16);
  }

 private:
  const std::uint8_t* table_;
  std::int64_t lowest_;
  bool interpolates_;
  DataType type_;
};

// Tanh or sigmoid, from the 512 pairs of a table.
std::int64_t interpolate_curve(Activation::Function function, std::span<const std::uint8_t> table,
                               std::int64_t value);

// Everything after the rescale. The low bytes of the result are stored.
inline std::int64_t activate(const KernelOperation& op, const OutputClamp& clamp,
                             std::span<const std::uint8_t> table, std::int64_t value) {
  switch (op.activation.function) {
    case Activation::Function::Clamp:
      return clamp(value);
    case Activation::Function::Tanh:
      return clamp(tanh_activation(value));
    case Activation::Function::Sigmoid:
      return clamp(sigmoid_activation(value));
    case Activation::Function::TableTanh:
    case Activation::Function::TableSigmoid:
      return clamp(interpolate_curve(op.activation.function, table, value + clamp.zero_point) -
                   clamp.zero_point);
    default:
      return TableReader(op, table)(clamp(value));
  }
}

}  // namespace npusim
