#include "model/u85/fast_weights.h"

#include <fmt/format.h>

#include <array>

#include "model/base/integers.h"
#include "model/base/unaligned.h"
#include "model/core/weight_source.h"

namespace npusim::u85 {
namespace {

constexpr std::size_t kFastHeaderBytes = 32;
constexpr int kOffsetByte = 13;
constexpr int kPaletteBit = 112;
constexpr int kEntryBits = 9;

// An entry holds the magnitude above the sign.
std::array<std::int16_t, 16> read_palette(const std::uint8_t* header) {
  std::array<std::int16_t, 16> palette = {};
  for (int i = 0; i < 16; ++i) {
    const int bit = kPaletteBit + kEntryBits * i;
    const int entry = load_unaligned<std::uint16_t>(header + bit / 8) >> bit % 8 & 0x1FF;
    palette[i] = static_cast<std::int16_t>(entry % 2 != 0 ? -(entry >> 1) : entry >> 1);
  }
  return palette;
}

}  // namespace

std::vector<std::int16_t> decode_fast_weights(std::span<const std::uint8_t> stream,
                                              std::uint64_t count) {
  if (stream.size() < kFastHeaderBytes) reject_weights("the fast weights have no header");
  const bool raw = (stream[0] & 1) != 0;
  const unsigned bits = raw ? 8 : (stream[0] & 2) != 0 ? 2 : 4;
  const std::uint64_t needed = kFastHeaderBytes + round_up(ceil_div(count * bits, 8), 32);
  if (stream.size() != needed) {
    reject_weights(
        fmt::format("the fast weights have {} bytes, but the operation's {} weights of "
                    "{} bits take {}",
                    stream.size(), count, bits, needed));
  }
  const std::uint8_t* codes = stream.data() + kFastHeaderBytes;
  std::vector<std::int16_t> weights(count);
  if (raw) {
    const auto offset = static_cast<std::int8_t>(stream[kOffsetByte]);
    for (std::uint64_t i = 0; i < count; ++i) {
      weights[i] = static_cast<std::int16_t>(static_cast<std::int8_t>(codes[i]) - offset);
    }
    return weights;
  }
  const std::array<std::int16_t, 16> palette = read_palette(stream.data());
  for (std::uint64_t i = 0, bit = 0; i < count; ++i, bit += bits) {
    weights[i] = palette[codes[bit / 8] >> bit % 8 & ((1U << bits) - 1)];
  }
  return weights;
}

}  // namespace npusim::u85
