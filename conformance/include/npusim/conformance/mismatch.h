// Where and by how much two tensors differ.
#pragma once

#include <npusim/model/array.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace npusim::conformance {

struct Mismatch {
  DataType type = DataType::Int8;
  std::int64_t count = 0;
  std::int64_t total = 0;
  Shape coordinate;  // of the first element that differs
  double expected = 0;
  double actual = 0;
  double largest_difference = 0;  // in magnitude
  // Of integers: how many elements have each actual - expected. Beyond kExactDifferences, a key
  // stands for the differences up to the next power of two.
  std::map<std::int64_t, std::int64_t> histogram;

  static constexpr std::int64_t kExactDifferences = 4;

  // "3 of 12 values differ, by at most 1; first at [0, 2]: expected 5, got 6"
  std::string summary() const;
  // The summary, and the histogram on indented lines.
  std::string message() const;
};

// Compares bit for bit; coordinates follow `actual`. Throws Error unless both have one type and,
// apart from dimensions of size 1, one shape.
std::optional<Mismatch> compare(const Array& expected, const Array& actual);

// What to tell someone whose expected values are off by a little.
inline constexpr std::string_view kOracleHint =
    "npusim is exact against TFLite's reference kernels. Make expected outputs with "
    "OpResolverType.BUILTIN_REF; the default interpreter (XNNPACK) and the optimized kernels round "
    "differently.";

}  // namespace npusim::conformance
