// Random numbers for operands, weights and scales, drawn to reach the edges of the arithmetic.
#pragma once

#include <npusim/model/operation.h>

#include <cstdint>

#include "conformance/fuzz/commands/scalar_npu.h"
#include "conformance/suites/choices.h"

namespace npusim::conformance {

// A distribution of integers.
class ValueSource {
 public:
  // Within [low, high]: uniform, the two ends, one end, or few bits around `centre`.
  ValueSource(Choices& choices, std::int64_t low, std::int64_t high, std::int64_t centre);

  std::int64_t draw(Random& random) const;

 private:
  enum class Style { Uniform, Near, Magnitudes, Ends, Highest, Lowest, Sparse };

  std::int64_t low_;
  std::int64_t high_;
  std::int64_t centre_;
  Style style_;
  int bits_;
};

// Inside the type, as far as a 16-bit register reaches.
int random_register_value(Choices& choices, DataType type);

// The number of bits in the largest magnitude.
int magnitude_bits(const std::vector<Wide>& values);

// Scales that mostly bring values of one width to another, so that outputs neither vanish nor
// saturate, and sometimes are as large or as small as the registers allow.
class ScaleSource {
 public:
  explicit ScaleSource(Choices& choices);

  Scale draw(Random& random, int from_bits, int to_bits) const;

 private:
  enum class Style { Normalized, PowerOfTwo, Short, Largest, Any };

  Style style_;
  int slack_;
};

}  // namespace npusim::conformance
