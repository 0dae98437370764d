// Coverage of the widths that an RTL unit can get wrong: each bit of the accumulator, and each
// shift of the rescale, with both signs.
#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace npusim::conformance {

class Corners {
 public:
  // Such as "accumulator/top-bit=38 negative" and "rescale/shift=63 positive", after the prefix.
  static std::vector<std::string> all_bins(std::string_view prefix, int accumulator_bits);

  // A finished sum. Its top bit is the highest that differs from its sign.
  void see_sum(std::int64_t sum);
  // A rescale whose result shows in the output: it is neither 0 nor clamped.
  void see_shift(int shift, bool negative) { shifts_[negative] |= std::uint64_t{1} << shift; }
  void add_bins(std::string_view prefix, std::set<std::string>& bins) const;

 private:
  // By sign, a mask of what was seen.
  std::array<std::uint64_t, 2> top_bits_ = {};
  std::array<std::uint64_t, 2> shifts_ = {};
};

}  // namespace npusim::conformance
