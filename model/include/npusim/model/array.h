#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace npusim {

// The NPU computes on the integer types up to 32 bits; the rest occur on the host.
enum class DataType { Int8, UInt8, Int16, UInt16, Int32, UInt32, Int64, Float32, Float64, Bool };

constexpr int element_bytes(DataType type) {
  switch (type) {
    case DataType::Int16:
    case DataType::UInt16:
      return 2;
    case DataType::Int32:
    case DataType::UInt32:
    case DataType::Float32:
      return 4;
    case DataType::Int64:
    case DataType::Float64:
      return 8;
    default:
      return 1;
  }
}
constexpr bool is_float(DataType type) {
  return type == DataType::Float32 || type == DataType::Float64;
}
constexpr bool is_signed(DataType type) {
  return type == DataType::Int8 || type == DataType::Int16 || type == DataType::Int32 ||
         type == DataType::Int64 || is_float(type);
}
// The range of an integer type.
constexpr std::int64_t max_value(DataType type) {
  if (type == DataType::Bool) return 1;
  return static_cast<std::int64_t>(UINT64_MAX >> (64 - 8 * element_bytes(type) + is_signed(type)));
}
constexpr std::int64_t min_value(DataType type) {
  return is_signed(type) ? -max_value(type) - 1 : 0;
}
std::string_view to_string(DataType type);            // NumPy's name: "int8"
DataType data_type_from_name(std::string_view name);  // throws Error

using Shape = std::vector<std::int64_t>;
inline constexpr int kMaxRank = 8;

// Throws Error for a negative size, or a count that cannot be addressed in bytes.
std::int64_t element_count(std::span<const std::int64_t> shape);
std::string shape_string(std::span<const std::int64_t> shape);  // "[1, 4, 4, 3]"

// A dense, row-major array on the host.
struct Array {
  DataType type = DataType::Int8;
  Shape shape;
  std::vector<std::uint8_t> bytes;

  static Array zeros(DataType type, Shape shape);
  // Throws Error unless there is one value per element. Integers wrap to the type.
  static Array from_integers(DataType type, Shape shape, std::span<const std::int64_t> values);
  static Array from_floats(Shape shape, std::span<const float> values);

  std::int64_t size() const {
    return static_cast<std::int64_t>(bytes.size()) / element_bytes(type);
  }
  // Elements by flat index. The integer forms are for integer types.
  std::int64_t integer(std::int64_t index) const;
  double real(std::int64_t index) const;
  void set_integer(std::int64_t index, std::int64_t value);
  std::vector<std::int64_t> integers() const;

  bool operator==(const Array&) const = default;
};

}  // namespace npusim
