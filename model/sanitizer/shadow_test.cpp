#include <gtest/gtest.h>

#include <random>

#include "model/sanitizer/byte_flags.h"
#include "model/sanitizer/range_map.h"

namespace npusim::shadow_test {

ByteRange random_range(std::mt19937& random, std::uint64_t end) {
  const std::uint64_t begin = random() % end;
  return {begin, std::min(end, begin + random() % (random() % 3 == 0 ? end : 130))};
}

TEST(ByteFlags, AgreesWithOneFlagPerByte) {
  constexpr ByteRange kWhole = {100, 40'000};
  std::mt19937 random(2);
  ByteFlags flags(kWhole, false);
  std::vector<char> plain(kWhole.end);
  for (int round = 0; round < 500; ++round) {
    const ByteRange range = random_range(random, kWhole.end);
    const bool value = random() % 2 == 0;
    flags.assign(range, value);
    std::fill(plain.data() + range.begin, plain.data() + range.end, value);

    const ByteRange asked = random_range(random, kWhole.end);
    const char* end = plain.data() + std::max(asked.end, kWhole.begin);
    const char* first =
        std::find<const char*>(plain.data() + std::max(asked.begin, kWhole.begin), end, 0);
    const ByteRange expected = {
        static_cast<std::uint64_t>(first - plain.data()),
        static_cast<std::uint64_t>(std::find(first, end, 1) - plain.data())};
    ASSERT_EQ(flags.first_run(asked, false),
              expected.empty() ? std::nullopt : std::optional(expected))
        << round;
    ASSERT_EQ(flags.all_set(asked), expected.empty());
  }
}

TEST(RangeMap, AgreesWithOneValuePerByte) {
  std::mt19937 random(3);
  RangeMap<int> map;
  std::vector<int> plain(400);
  for (int round = 1; round < 300; ++round) {
    const ByteRange range = random_range(random, plain.size());
    const int value = round % 3 == 0 ? 0 : round;
    value == 0 ? map.erase(range) : map.assign(range, value);
    std::fill(plain.data() + range.begin, plain.data() + range.end, value);

    std::vector<int> listed(plain.size());
    map.for_each({0, plain.size()}, [&](ByteRange part, int found) {
      std::fill(listed.data() + part.begin, listed.data() + part.end, found);
    });
    ASSERT_EQ(listed, plain);
    const int* found = map.find(range.end % plain.size());
    ASSERT_EQ(found == nullptr ? 0 : *found, plain[range.end % plain.size()]);
  }
}

}  // namespace npusim::shadow_test
