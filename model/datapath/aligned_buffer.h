#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace npusim {

// Bytes on a cache line, with slack behind them so that vector loops may overrun the last element.
class AlignedBuffer {
 public:
  // Growing loses the contents; new bytes are zero.
  void reserve(std::size_t bytes) {
    if (bytes + kSlackBytes > lines_.size() * sizeof(Line)) {
      lines_ = std::vector<Line>((bytes + kSlackBytes) / sizeof(Line) + 1);
    }
  }
  std::size_t capacity() const { return lines_.size() * sizeof(Line); }

  template <typename T = std::uint8_t>
  T* data() {
    return reinterpret_cast<T*>(lines_.data());
  }
  template <typename T = std::uint8_t>
  const T* data() const {
    return reinterpret_cast<const T*>(lines_.data());
  }

 private:
  static constexpr std::size_t kSlackBytes = 256;
  struct alignas(64) Line {
    std::uint8_t bytes[64];
  };
  std::vector<Line> lines_;
};

}  // namespace npusim
