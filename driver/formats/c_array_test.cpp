#include "driver/formats/c_array.h"

#include <gtest/gtest.h>

#include "driver/formats/test_support.h"

namespace npusim::driver::c_array_test {
namespace {

using test::mentions;

std::string c_refusal(const std::string& source) {
  return test::refusal_of([&] { parse_c_array(source); });
}

TEST(CArray, ReadsEveryWayToWriteAByte) {
  EXPECT_EQ(parse_c_array("char a[] = {0x1f, 0XA0, 12, 0, 017, 0b11, 255U, -1, - 128,};"),
            (Bytes{0x1F, 0xA0, 12, 0, 15, 3, 255, 255, 128}));
}

TEST(CArray, SkipsWhatSurroundsTheArray) {
  const std::string source =
      "\xEF\xBB\xBF// not {9, 9, 9, 9, 9}\r\n#define X \\\r\n {8, 8, 8, 8, 8}\r\n"
      "extern \"C\" { namespace n {\r\nconst char* s = \"{7, 7, 7, \\\" 7, 7}\"; int shape[] = {1, "
      "4};\r\n"
      "alignas(16) const uint8_t m[3] __attribute__((section(\".nn\"))) = {\r\n"
      "  1, /* 6, } */ 2, // 5,\r\n  3\r\n};\r\nint length() { return 3; } } }";
  EXPECT_EQ(parse_c_array(source), (Bytes{1, 2, 3}));
  EXPECT_EQ(parse_c_array("std::array<uint8_t, 2> m{{1, 2}};"), (Bytes{1, 2}));
}

TEST(CArray, ReadsStdArrayAndStringLiterals) {
  const Bytes model = {0x1C, 0, 0, 0, 'T', 'F', 'L', '3', '\n', '"', '\\', 255};
  for (const std::string source :
       {"constexpr std::array<uint8_t, 12> m{{28, 0, 0, 0, 84, 70, 76, 51, 10, 34, 92, 255}};",
        R"(const char* name = "a longer text than the model is";
           const char m[] = "\x1c\0\000\x00" /* */ "TFL3\n\"\\\377";)",
        R"(unsigned char m[13] = {"\034\0\0\0TFL3\12\x22\\" "\xff"};)"}) {
    ASSERT_TRUE(looks_like_c_source(as_byte_span(source)));
    EXPECT_EQ(parse_c_array(source), model) << source;
  }
  EXPECT_THAT(c_refusal(R"(char m[] = "\0\0\0\0TFL3\x1234";)"), mentions("not a byte"));
  EXPECT_THAT(c_refusal(R"(char m[] = "\0\0\0\0TFL3" "ab)"), mentions("cut off"));
}

TEST(CArray, ReadsUtf16) {
  const std::u16string source = u"\uFEFF// \u017B\r\nchar a[] = {1, 2};";
  ASSERT_TRUE(looks_like_c_source(as_byte_span(source)));
  EXPECT_EQ(parse_c_array(as_text(as_byte_span(source))), (Bytes{1, 2}));
}

TEST(CArray, PrefersAModelToALongerArray) {
  const std::string model = "char m[] = {0, 0, 0, 0, 84, 70, 76, 51};";
  EXPECT_EQ(parse_c_array(model + "char input[] = {1, 2, 3, 4, 5, 6, 7, 8, 9};").size(), 8);
  EXPECT_THAT(c_refusal(model + model), mentions("2 models"));
}

TEST(CArray, NamesTheLineOfAMistake) {
  EXPECT_THAT(c_refusal("char a[] = {1,\n2,\n256};"), mentions("line 3", "'256' is not a byte"));
  EXPECT_THAT(c_refusal("char a[] = {1,\n2 3};"), mentions("line 2", "comma"));
  EXPECT_THAT(c_refusal("char a[] = {1, 2,"), mentions("cut off"));
  EXPECT_THAT(c_refusal("int main(char* v[]) { return 0; }"), mentions("no C array"));
}

}  // namespace
}  // namespace npusim::driver::c_array_test
