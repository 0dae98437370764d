#include <fmt/format.h>
#include <fmt/ranges.h>
#include <npusim/model/array.h>
#include <npusim/model/error.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "model/base/unaligned.h"

namespace npusim {
namespace {

static_assert(std::endian::native == std::endian::little, "npusim needs a little-endian host");

constexpr std::array<std::string_view, 10> kTypeNames = {
    "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "float32", "float64", "bool"};

void check_value_count(const Array& array, std::size_t count) {
  if (static_cast<std::int64_t>(count) != array.size()) {
    throw Error(fmt::format("shape {} needs {} values, but {} were given",
                            shape_string(array.shape), array.size(), count));
  }
}

}  // namespace

std::string_view to_string(DataType type) { return kTypeNames.at(static_cast<std::size_t>(type)); }

DataType data_type_from_name(std::string_view name) {
  const auto* found = std::ranges::find(kTypeNames, name);
  if (found == kTypeNames.end()) {
    throw Error(
        fmt::format("unknown data type '{}'; use one of {}", name, fmt::join(kTypeNames, ", ")));
  }
  return static_cast<DataType>(found - kTypeNames.begin());
}

std::int64_t element_count(std::span<const std::int64_t> shape) {
  if (std::ranges::any_of(shape, [](std::int64_t size) { return size < 0; })) {
    throw Error(fmt::format("shape {} has a negative size", shape_string(shape)));
  }
  if (std::ranges::find(shape, 0) != shape.end()) return 0;
  std::int64_t count = 1;
  for (const std::int64_t size : shape) {
    if (__builtin_mul_overflow(count, size, &count) || count > INT64_MAX / 8) {
      throw Error(fmt::format("the element count of shape {} overflows", shape_string(shape)));
    }
  }
  return count;
}

std::string shape_string(std::span<const std::int64_t> shape) {
  return fmt::format("[{}]", fmt::join(shape, ", "));
}

Array Array::zeros(DataType type, Shape shape) {
  std::vector<std::uint8_t> bytes(element_count(shape) * element_bytes(type));
  return {type, std::move(shape), std::move(bytes)};
}

Array Array::from_integers(DataType type, Shape shape, std::span<const std::int64_t> values) {
  if (is_float(type)) throw Error("from_integers needs an integer type; use from_floats");
  Array array = zeros(type, std::move(shape));
  check_value_count(array, values.size());
  for (std::int64_t i = 0; i < array.size(); ++i) array.set_integer(i, values[i]);
  return array;
}

Array Array::from_floats(Shape shape, std::span<const float> values) {
  Array array = zeros(DataType::Float32, std::move(shape));
  check_value_count(array, values.size());
  if (!values.empty()) std::memcpy(array.bytes.data(), values.data(), values.size_bytes());
  return array;
}

std::int64_t Array::integer(std::int64_t index) const {
  return load_integer(&bytes[index * element_bytes(type)], type);
}

double Array::real(std::int64_t index) const {
  if (type == DataType::Float32) return load_unaligned<float>(&bytes[index * 4]);
  if (type == DataType::Float64) return load_unaligned<double>(&bytes[index * 8]);
  return static_cast<double>(integer(index));
}

void Array::set_integer(std::int64_t index, std::int64_t value) {
  store_integer(&bytes[index * element_bytes(type)], element_bytes(type), value);
}

std::vector<std::int64_t> Array::integers() const {
  std::vector<std::int64_t> values(size());
  for (std::int64_t i = 0; i < size(); ++i) values[i] = integer(i);
  return values;
}

}  // namespace npusim
