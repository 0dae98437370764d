// Bounds-checked reading of a file's bytes.
#pragma once

#include <fmt/format.h>
#include <npusim/model/error.h>

#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

namespace npusim {

using ByteSpan = std::span<const std::uint8_t>;

inline std::string_view as_text(ByteSpan bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

template <typename Container>
ByteSpan as_byte_span(const Container& values) {
  return {reinterpret_cast<const std::uint8_t*>(values.data()), values.size() * sizeof(values[0])};
}

inline bool has_magic(ByteSpan bytes, std::size_t offset, std::string_view magic) {
  return offset <= bytes.size() && as_text(bytes).substr(offset).starts_with(magic);
}

// Reads little-endian values in sequence. Running out is an Error that names `what`.
class ByteReader {
 public:
  ByteReader(ByteSpan bytes, std::string_view what) : rest_(bytes), what_(what) {}

  std::size_t remaining() const { return rest_.size(); }

  ByteSpan take(std::uint64_t count) {
    if (count > rest_.size()) {
      throw Error(fmt::format("{} is cut off: it needs {} more bytes, and has {}", what_, count,
                              rest_.size()));
    }
    const ByteSpan taken = rest_.first(count);
    rest_ = rest_.subspan(count);
    return taken;
  }

  template <typename T>
  T read() {
    T value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

 private:
  ByteSpan rest_;
  std::string_view what_;
};

}  // namespace npusim
