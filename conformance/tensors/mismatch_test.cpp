
#include <gtest/gtest.h>
#include <npusim/conformance/mismatch.h>

#include <cmath>

#include "driver/formats/test_support.h"
#include "model/base/printable.h"

namespace npusim::conformance::mismatch_test {
namespace {

using test::mentions;

Array int16s(const Shape& shape, const std::vector<std::int64_t>& values) {
  return Array::from_integers(DataType::Int16, shape, values);
}

TEST(Mismatch, GivesTheCountTheFirstPlaceAndBothValues) {
  const Array expected = int16s({2, 3}, {1, 2, 3, 4, 5, 6});
  EXPECT_FALSE(compare(expected, int16s({1, 2, 3}, {1, 2, 3, 4, 5, 6})));
  EXPECT_EQ(compare(expected, int16s({1, 2, 3}, {1, 2, 3, 4, -300, 7}))->summary(),
            "2 of 6 values differ, by at most 305; first at [0, 1, 1]: expected 5, got -300");
  EXPECT_THROW(compare(expected, int16s({3, 2}, {1, 2, 3, 4, 5, 6})), Error);
}

TEST(Mismatch, TheHistogramIsExactForSmallDifferences) {
  const auto mismatch =
      compare(int16s({8}, std::vector<std::int64_t>(8)), int16s({8}, {1, 1, -1, 4, 5, 8, 9, -200}));
  EXPECT_EQ(mismatch->histogram, (std::map<std::int64_t, std::int64_t>{
                                     {-129, 1}, {-1, 1}, {1, 2}, {4, 1}, {5, 2}, {9, 1}}));
  EXPECT_THAT(mismatch->message(), mentions("-256..-129", "+5..+8", "+9..+16"));
}

TEST(Mismatch, ComparesFloatsByTheirBits) {
  const Array nan = Array::from_floats({2}, std::vector{NAN, 0.1F});
  EXPECT_FALSE(compare(nan, nan));
  EXPECT_THAT(compare(nan, Array::from_floats({2}, std::vector{NAN, 0.2F}))->message(),
              mentions("1 of 2", "expected 0.1, got 0.2"));
}

TEST(Printable, EscapesControlCharactersAndBadUtf8) {
  EXPECT_EQ(printable("größe\t模型\n"), "größe\t模型\n");
  EXPECT_EQ(printable("\x1b[2J\xff\xc2\x9b\xe0\x80\x80\xe6"),
            R"(\x1b[2J\xff\xc2\x9b\xe0\x80\x80\xe6)");
}

}  // namespace
}  // namespace npusim::conformance::mismatch_test
