#pragma once

#include <npusim/model/memory.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

namespace npusim {

// One bit for each byte of a range. Pages that are all alike hold no bits, so a large buffer
// costs only what is touched. Ranges are clipped to the whole.
class ByteFlags {
 public:
  ByteFlags(ByteRange range, bool value);

  const ByteRange& range() const { return range_; }
  void assign(ByteRange range, bool value);
  // The first run of bytes in `range` whose flag is `value`.
  std::optional<ByteRange> first_run(ByteRange range, bool value) const;
  bool all_set(ByteRange range) const;

  template <typename Visit>
  void for_each_run(ByteRange range, bool value, Visit&& visit) const {
    while (const std::optional<ByteRange> run = first_run(range, value)) {
      visit(*run);
      range.begin = run->end;
    }
  }

 private:
  struct Page {
    bool value = false;  // of all its bytes, if it has no words
    std::vector<std::uint64_t> words;
  };

  ByteRange relative(ByteRange range) const;
  // The first of the relative range's bytes with this flag, or its end.
  std::uint64_t find(ByteRange range, bool value) const;

  ByteRange range_;
  std::vector<Page> pages_;
};

}  // namespace npusim
