// Fields in the 32-bit words of a port, lowest bits first.
#pragma once

#include <algorithm>
#include <cstdint>

namespace npusim::sim::cosim {

constexpr int words_for(int bits) { return (bits + 31) / 32; }

constexpr std::uint64_t low_bits(std::uint64_t value, int bits) {
  return bits >= 64 ? value : value & ((std::uint64_t{1} << bits) - 1);
}

// Appends fields of up to 64 bits. The destructor writes the last word.
class BitWriter {
 public:
  explicit BitWriter(std::uint32_t* words) : next_(words) {}
  ~BitWriter() {
    if (count_ > 0) *next_ = static_cast<std::uint32_t>(pending_);
  }
  BitWriter(const BitWriter&) = delete;
  BitWriter& operator=(const BitWriter&) = delete;

  void put(std::uint64_t value, int bits) {
    put_short(value, std::min(bits, 32));
    if (bits > 32) put_short(value >> 32, bits - 32);
  }

 private:
  void put_short(std::uint64_t value, int bits) {
    pending_ |= low_bits(value, bits) << count_;
    count_ += bits;
    if (count_ < 32) return;
    *next_++ = static_cast<std::uint32_t>(pending_);
    pending_ >>= 32;
    count_ -= 32;
  }

  std::uint32_t* next_;
  std::uint64_t pending_ = 0;
  int count_ = 0;
};

// The field must lie within two words.
inline std::uint64_t read_bits(const std::uint32_t* words, int first, int bits) {
  const std::uint32_t* word = words + first / 32;
  const int shift = first % 32;
  const std::uint64_t high = shift + bits > 32 ? word[1] : 0;
  return low_bits((high << 32 | word[0]) >> shift, bits);
}

}  // namespace npusim::sim::cosim
