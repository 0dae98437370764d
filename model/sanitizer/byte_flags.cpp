#include "model/sanitizer/byte_flags.h"

#include <algorithm>
#include <bit>

#include "model/base/integers.h"

namespace npusim {
namespace {

constexpr std::uint64_t kFlagPageBytes = 16384;

constexpr std::uint64_t flag_word(bool value) { return value ? ~std::uint64_t{0} : 0; }

void assign_flag_bits(std::uint64_t* words, std::uint64_t begin, std::uint64_t end, bool value) {
  const std::uint64_t first = begin / 64;
  const std::uint64_t last = (end - 1) / 64;
  const std::uint64_t head = flag_word(true) << begin % 64;
  const std::uint64_t tail = flag_word(true) >> (63 - (end - 1) % 64);
  const auto merge = [&](std::uint64_t index, std::uint64_t mask) {
    words[index] = (words[index] & ~mask) | (flag_word(value) & mask);
  };
  if (first == last) return merge(first, head & tail);
  merge(first, head);
  std::fill(words + first + 1, words + last, flag_word(value));
  merge(last, tail);
}

std::uint64_t find_flag_bit(const std::uint64_t* words, std::uint64_t begin, std::uint64_t end,
                            bool value) {
  std::uint64_t mask = flag_word(true) << begin % 64;
  for (std::uint64_t index = begin / 64; index * 64 < end; ++index, mask = flag_word(true)) {
    const std::uint64_t hits = (words[index] ^ flag_word(!value)) & mask;
    if (hits != 0) return std::min(end, index * 64 + std::countr_zero(hits));
  }
  return end;
}

}  // namespace

ByteFlags::ByteFlags(ByteRange range, bool value)
    : range_(range), pages_(ceil_div(range.size(), kFlagPageBytes), Page{value, {}}) {}

ByteRange ByteFlags::relative(ByteRange range) const {
  return {std::clamp(range.begin, range_.begin, range_.end) - range_.begin,
          std::clamp(range.end, range_.begin, range_.end) - range_.begin};
}

void ByteFlags::assign(ByteRange range, bool value) {
  for (range = relative(range); !range.empty();) {
    const std::uint64_t base = range.begin / kFlagPageBytes * kFlagPageBytes;
    const std::uint64_t page_end = std::min(base + kFlagPageBytes, range_.size());
    const std::uint64_t end = std::min(range.end, page_end);
    Page& page = pages_[base / kFlagPageBytes];
    if (range.begin == base && end == page_end) {
      page.value = value;
      page.words.clear();
    } else if (!page.words.empty() || page.value != value) {
      if (page.words.empty())
        page.words.assign(ceil_div(page_end - base, 64), flag_word(page.value));
      assign_flag_bits(page.words.data(), range.begin - base, end - base, value);
    }
    range.begin = end;
  }
}

std::uint64_t ByteFlags::find(ByteRange range, bool value) const {
  while (!range.empty()) {
    const std::uint64_t base = range.begin / kFlagPageBytes * kFlagPageBytes;
    const std::uint64_t end = std::min(range.end, base + kFlagPageBytes);
    const Page& page = pages_[base / kFlagPageBytes];
    if (page.words.empty()) {
      if (page.value == value) return range.begin;
    } else {
      const std::uint64_t found =
          base + find_flag_bit(page.words.data(), range.begin - base, end - base, value);
      if (found < end) return found;
    }
    range.begin = end;
  }
  return range.end;
}

std::optional<ByteRange> ByteFlags::first_run(ByteRange range, bool value) const {
  range = relative(range);
  range.begin = find(range, value);
  if (range.empty()) return std::nullopt;
  return ByteRange{range_.begin + range.begin, range_.begin + find(range, !value)};
}

bool ByteFlags::all_set(ByteRange range) const {
  range = relative(range);
  return find(range, false) == range.end;
}

}  // namespace npusim
