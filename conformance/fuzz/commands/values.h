// Random numbers for operands, weights and scales, drawn to reach the edges of the arithmetic.
#pragma once

#include <npusim/model/operation.h>

#include <cstdint>
#include <vector>

#include "conformance/fuzz/commands/scalar_memory.h"
#include "conformance/suites/choices.h"

namespace npusim::conformance {

// A distribution of integers.
class ValueSource {
 public:
  // Within [low, high]: uniform, the two ends, one end, or few bits around `centre`.
  ValueSource(Choices& choices, std::int64_t low, std::int64_t high, std::int64_t centre);

  // Uniform within [low, high].
  ValueSource(std::int64_t low, std::int64_t high) : low_(low), high_(high) {}

  std::int64_t draw(Random& random) const;

 private:
  enum class Style { Uniform, Near, Magnitudes, Ends, Highest, Lowest, Sparse };

  std::int64_t low_;
  std::int64_t high_;
  std::int64_t centre_ = 0;
  Style style_ = Style::Uniform;
  int bits_ = 0;
};

// Inside the type, as far as a 16-bit register reaches.
int random_register_value(Choices& choices, DataType type);

// Keeps the oracle's work small, but now and then large enough for the fast device to split.
Shape3 random_input_shape(Choices& choices);

// One axis of a window, and the outputs that `inputs` rows or columns then give.
struct RandomAxis {
  int kernel = 1;
  int stride = 1;
  int dilation = 1;
  int before = 0;
  int after = 0;
  int outputs = 1;
};
RandomAxis random_axis(Choices& choices, int inputs, int most_taps, bool dilated, bool padded);

// The bytes of a 16-bit table. An interpolation that leaves int16 has no known result, so none
// does.
std::vector<std::uint8_t> interpolation_pairs(Random& random);

// The input of a convolution with one window, of so many products that a sum of large ones needs
// all 40 bits. A few have more, and overflow.
Shape3 deep_window(Choices& choices);
// Its 16-bit values, which all lie near the end of the type that is far from the zero point.
struct FarValues {
  int zero_point = 0;
  ValueSource values;
};
FarValues far_values(Choices& choices, DataType type);
// Its weights. Those of a channel have one sign and about one size, so that nothing cancels. The
// first two channels have the largest, with both signs, and the others are smaller by powers of
// two.
std::vector<std::int16_t> aligned_weights(Random& random, int channels, std::int64_t per_channel);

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
