// What the scalar NPUs share: memory, addressing and windows. It repeats the model's on purpose,
// and calls none of it.
#pragma once

#include <npusim/model/operation.h>

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

namespace npusim::conformance {

__extension__ using Wide = __int128;

// Weights by output channel, tap row, tap column and (but for depthwise) input channel.
using PlainWeights = std::vector<std::int16_t>;

constexpr Wide power_of_two(int exponent) { return Wide{1} << exponent; }
// Sign-extends the low bits.
Wide low_bits(Wide value, int bits);
std::int64_t read_bytes(const std::vector<std::uint8_t>& bytes, std::int64_t at, int count,
                        bool with_sign);

// What the taps of one window see: the index of a pixel, an inserted zero, or (absent) padding.
struct WindowTap {
  int tap = 0;
  std::optional<std::int64_t> pixel;
};
std::vector<WindowTap> window_taps_at(const Window& w, const Shape3& outputs, int input_width,
                                      int y, int x);

class ScalarMemory {
 public:
  std::vector<std::uint8_t>& region(int index) { return regions_.at(index); }
  const std::vector<std::uint8_t>& region(int index) const { return regions_.at(index); }
  std::int64_t load(const FeatureMap& map, int y, int x, int c) const;
  void store(const FeatureMap& map, int y, int x, int c, std::int64_t value);
  // All elements less the zero point, row-major.
  std::vector<std::int64_t> centred(const FeatureMap& map) const;

 private:
  std::array<std::vector<std::uint8_t>, kRegionCount> regions_;
};

}  // namespace npusim::conformance
