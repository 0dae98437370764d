// Little-endian values at any address.
#pragma once

#include <npusim/model/array.h>

#include <cstdint>
#include <cstring>

namespace npusim {

template <typename T>
T load_unaligned(const std::uint8_t* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <typename T>
void store_unaligned(std::uint8_t* bytes, T value) {
  std::memcpy(bytes, &value, sizeof value);
}

inline std::int64_t load_integer(const std::uint8_t* bytes, DataType type) {
  switch (type) {
    case DataType::Int8:
      return static_cast<std::int8_t>(*bytes);
    case DataType::Int16:
      return load_unaligned<std::int16_t>(bytes);
    case DataType::UInt16:
      return load_unaligned<std::uint16_t>(bytes);
    case DataType::Int32:
      return load_unaligned<std::int32_t>(bytes);
    case DataType::UInt32:
      return load_unaligned<std::uint32_t>(bytes);
    case DataType::Int64:
      return load_unaligned<std::int64_t>(bytes);
    default:
      return *bytes;
  }
}

// Stores the low `size` bytes.
inline void store_integer(std::uint8_t* bytes, int size, std::int64_t value) {
  switch (size) {
    case 1:
      return store_unaligned(bytes, static_cast<std::uint8_t>(value));
    case 2:
      return store_unaligned(bytes, static_cast<std::uint16_t>(value));
    case 4:
      return store_unaligned(bytes, static_cast<std::uint32_t>(value));
    default:
      return store_unaligned(bytes, value);
  }
}

}  // namespace npusim
