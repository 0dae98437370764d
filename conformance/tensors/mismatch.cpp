
#include <fmt/format.h>
#include <npusim/conformance/mismatch.h>
#include <npusim/model/error.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "model/base/shapes.h"

namespace npusim::conformance {
namespace {

Shape coordinate_of_index(std::int64_t index, const Shape& shape) {
  Shape coordinate(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    coordinate[axis] = index % shape[axis];
    index /= shape[axis];
  }
  return coordinate;
}

std::int64_t histogram_key(double difference) {
  auto magnitude = static_cast<std::int64_t>(std::clamp(std::abs(difference), 1.0, 0x1p61));
  if (magnitude > Mismatch::kExactDifferences) {
    magnitude = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(magnitude - 1)) + 1;
  }
  return difference < 0 ? -magnitude : magnitude;
}

std::string histogram_label(std::int64_t key) {
  if (std::abs(key) <= Mismatch::kExactDifferences) return fmt::format("{:+}", key);
  if (key > 0) return fmt::format("{:+}..{:+}", key, 2 * (key - 1));
  return fmt::format("{:+}..{:+}", 2 * (key + 1), key);
}

// Integers are subtracted first, since a double cannot tell large ones apart.
double difference_at(const Array& expected, const Array& actual, std::int64_t index) {
  std::int64_t exact = 0;
  if (is_float(actual.type) ||
      __builtin_sub_overflow(actual.integer(index), expected.integer(index), &exact)) {
    return actual.real(index) - expected.real(index);
  }
  return static_cast<double>(exact);
}

std::string element_text(double value, DataType type) {
  if (std::isnan(value)) return "NaN";
  if (type == DataType::Float32) return fmt::format("{}", static_cast<float>(value));
  return is_float(type) ? fmt::format("{}", value) : fmt::format("{:.0f}", value);
}

}  // namespace

std::string Mismatch::summary() const {
  return fmt::format("{} of {} values differ{}, by at most {}; first at {}: expected {}, got {}",
                     count, total, count == 1 ? "s" : "", element_text(largest_difference, type),
                     shape_string(coordinate), element_text(expected, type),
                     element_text(actual, type));
}

std::string Mismatch::message() const {
  constexpr std::int64_t kBarWidth = 40;
  std::string text = summary();
  if (histogram.empty()) return text;
  std::int64_t tallest = 1;
  for (const auto& [key, values] : histogram) tallest = std::max(tallest, values);
  text += fmt::format("\n  {:>17}  {:>8}", "actual - expected", "values");
  for (const auto& [key, values] : histogram) {
    const std::string bar((values * kBarWidth + tallest - 1) / tallest, '#');
    text += fmt::format("\n  {:>17}  {:>8}  {}", histogram_label(key), values, bar);
  }
  return text;
}

std::optional<Mismatch> compare(const Array& expected, const Array& actual) {
  if (expected.type != actual.type || squeezed(expected.shape) != squeezed(actual.shape)) {
    throw Error(fmt::format("cannot compare {} {} with {} {}", to_string(expected.type),
                            shape_string(expected.shape), to_string(actual.type),
                            shape_string(actual.shape)));
  }
  if (expected.bytes == actual.bytes) return std::nullopt;
  Mismatch mismatch{.type = actual.type, .total = actual.size()};
  const int size = element_bytes(actual.type);
  for (std::int64_t i = 0; i < mismatch.total; ++i) {
    if (std::memcmp(&expected.bytes[i * size], &actual.bytes[i * size], size) == 0) continue;
    if (mismatch.count++ == 0) {
      mismatch.coordinate = coordinate_of_index(i, actual.shape);
      mismatch.expected = expected.real(i);
      mismatch.actual = actual.real(i);
    }
    const double difference = difference_at(expected, actual, i);
    if (std::isnan(difference) || std::abs(difference) > mismatch.largest_difference) {
      mismatch.largest_difference = std::abs(difference);
    }
    if (!is_float(actual.type)) ++mismatch.histogram[histogram_key(difference)];
  }
  return mismatch;
}

}  // namespace npusim::conformance
