#include "conformance/fuzz/commands/corners.h"

#include <fmt/format.h>

#include <bit>

namespace npusim::conformance {

std::vector<std::string> Corners::all_bins(std::string_view prefix, int accumulator_bits) {
  Corners all;
  all.top_bits_.fill((std::uint64_t{1} << (accumulator_bits - 1)) - 1);
  all.shifts_.fill(UINT64_MAX);
  std::set<std::string> bins;
  all.add_bins(prefix, bins);
  return {bins.begin(), bins.end()};
}

void Corners::see_sum(std::int64_t sum) {
  top_bits_[sum < 0] |= std::bit_floor(static_cast<std::uint64_t>(sum < 0 ? ~sum : sum));
}

void Corners::add_bins(std::string_view prefix, std::set<std::string>& bins) const {
  for (const int negative : {0, 1}) {
    const char* sign = negative ? "negative" : "positive";
    for (int bit = 0; bit < 64; ++bit) {
      if (top_bits_[negative] >> bit & 1) {
        bins.insert(fmt::format("{}accumulator/top-bit={:02} {}", prefix, bit, sign));
      }
      if (shifts_[negative] >> bit & 1) {
        bins.insert(fmt::format("{}rescale/shift={:02} {}", prefix, bit, sign));
      }
    }
  }
}

}  // namespace npusim::conformance
