#include "model/core/byte_set.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace npusim::byte_set_test {

using Counts = std::map<std::uint64_t, int>;

FeatureMap random_map(std::mt19937& random) {
  const auto draw = [&](int low, int high) {
    return low + static_cast<int>(random() % (high - low + 1));
  };
  FeatureMap map =
      FeatureMap::dense(1, 0, draw(0, 1) != 0 ? DataType::Int8 : DataType::Int16,
                        {draw(1, 4), draw(1, 4), draw(0, 2) != 0 ? draw(1, 3) : draw(14, 36)},
                        static_cast<Layout>(draw(0, 1)));
  for (std::int64_t* stride : {&map.stride_x, &map.stride_y, &map.stride_c}) {
    if (draw(0, 1) != 0) *stride = draw(-70, 70);
  }
  for (std::uint64_t& offset : map.tile_offsets) offset = draw(1000, 1300);
  map.width0 = draw(1, 8);
  map.height0 = draw(1, 8);
  map.height1 = draw(1, 8);
  return map;
}

Counts count_bytes(const FeatureMap& map, const Box& box) {
  Counts counts;
  for (int y = box.y; y < box.y + box.height; ++y) {
    for (int x = box.x; x < box.x + box.width; ++x) {
      for (int c = box.c; c < box.c + box.depth; ++c) {
        for (int i = 0; i < element_bytes(map.type); ++i) ++counts[map.address(y, x, c) + i];
      }
    }
  }
  return counts;
}

TEST(ByteSet, AgreesWithCountingEveryByte) {
  std::mt19937 random(1);
  int interleaved = 0;
  for (int round = 0; round < 1500; ++round) {
    SCOPED_TRACE(round);
    const FeatureMap a = random_map(random);
    const FeatureMap b = random_map(random);
    Box box = Box::whole(a.shape);
    box.c = static_cast<int>(random() % box.depth);
    box.depth -= box.c;
    const ByteSet set(a, box);
    const ByteSet other(b, Box::whole(b.shape));
    const Counts counts = count_bytes(a, box);
    const Counts other_counts = count_bytes(b, Box::whole(b.shape));

    Counts visited;
    set.for_each_run([&](ByteRange run) {
      for (std::uint64_t byte = run.begin; byte < run.end; ++byte) visited[byte] = counts.at(byte);
    });
    ASSERT_EQ(visited, counts);
    ASSERT_EQ(set.bounds(), (ByteRange{counts.begin()->first, counts.rbegin()->first + 1}));

    const auto twice =
        std::ranges::find_if(counts, [](const auto& entry) { return entry.second > 1; });
    ASSERT_EQ(set.repeated().has_value(), twice != counts.end());
    ASSERT_TRUE(!set.repeated() || counts.at(set.repeated()->begin) > 1);

    const auto shared = std::ranges::find_if(
        counts, [&](const auto& entry) { return other_counts.contains(entry.first); });
    ASSERT_EQ(set.overlap(other).value_or(ByteRange{}).begin,
              shared == counts.end() ? 0 : shared->first);
    interleaved += shared == counts.end() && set.bounds().overlaps(other.bounds());
  }
  EXPECT_GT(interleaved, 50);
}

TEST(ByteSet, TakesTheLargestMapsWithoutListingThem) {
  const Shape3 shape = {kMaxExtent, kMaxExtent, 1};
  FeatureMap map = FeatureMap::dense(1, 0, DataType::Int8, shape);
  EXPECT_FALSE(ByteSet(map, Box::whole(shape)).repeated());
  map.stride_x = 2;
  map.stride_y = 3;
  EXPECT_TRUE(ByteSet(map, Box::whole(shape)).repeated());
  map.stride_y = -(std::int64_t{1} << 39);
  EXPECT_TRUE(ByteSet(map, Box::whole(shape)).overlap(ByteRange{0, 1}));
}

}  // namespace npusim::byte_set_test
