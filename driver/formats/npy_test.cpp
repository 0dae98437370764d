#include <gtest/gtest.h>
#include <npusim/driver/files.h>

#include "driver/formats/test_support.h"

namespace npusim::driver::npy_test {
namespace {

using test::mentions;
using test::refusal_of;

std::vector<std::uint8_t> npy_file(const std::string& header, const std::vector<std::uint8_t>& data,
                                   int version = 1) {
  std::vector<std::uint8_t> file = {
      0x93, 'N', 'U', 'M', 'P', 'Y', static_cast<std::uint8_t>(version), 0};
  for (int i = 0; i < (version == 1 ? 2 : 4); ++i) file.push_back(header.size() >> (8 * i));
  file.insert(file.end(), header.begin(), header.end());
  file.insert(file.end(), data.begin(), data.end());
  return file;
}

std::string header(const std::string& type, const std::string& shape,
                   const std::string& fortran = "False") {
  return "{'descr': " + type + ", 'fortran_order': " + fortran + ", 'shape': " + shape + ", }\n";
}

std::string npy_refusal(const std::string& text, const std::vector<std::uint8_t>& data = {}) {
  return refusal_of([&] { parse_npy(npy_file(text, data)); });
}

TEST(Npy, WritesTheBytesThatNumPyDoes) {
  for (const char* name :
       {"digits/input0.npy", "mixed/float_ends/expected0.npy", "digits/held_out/labels.npy"}) {
    const std::vector<std::uint8_t> file = read_file(test::golden(name));
    EXPECT_EQ(to_npy(parse_npy(file)), file) << name;
  }
}

TEST(Npy, ReadsEveryVersionAndByteOrder) {
  for (const int version : {1, 2, 3}) {
    EXPECT_THAT(
        parse_npy(npy_file(header("'<i2'", "(2,)"), {1, 2, 0xFE, 0xFF}, version)).integers(),
        testing::ElementsAre(0x201, -2));
    EXPECT_THAT(
        parse_npy(npy_file(header("'>i2'", "(2,)"), {1, 2, 0xFF, 0xFE}, version)).integers(),
        testing::ElementsAre(0x102, -2));
  }
  EXPECT_THAT(refusal_of([] { parse_npy(npy_file("{}", {}, 4)); }), mentions("version 4"));
}

TEST(Npy, ReadsFortranOrderIntoCOrder) {
  const Array array = parse_npy(
      npy_file(header("'|u1'", "(2, 3, 2)", "True"), {0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11}));
  EXPECT_EQ(array.shape, (Shape{2, 3, 2}));
  EXPECT_THAT(array.integers(), testing::ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11));
}

TEST(Npy, ReadsOtherWritersHeaders) {
  EXPECT_EQ(
      parse_npy(npy_file(R"({"shape":(1L,2L),"descr":"i1","fortran_order":False})", {3, 4})).shape,
      (Shape{1, 2}));
  EXPECT_EQ(parse_npy(npy_file(header("'|b1'", "()"), {1})), (Array{DataType::Bool, {}, {1}}));
  EXPECT_EQ(parse_npy(npy_file(header("'<f4'", "(0, 3)", "True"), {})).size(), 0);
}

TEST(Npy, NamesWhatItRefuses) {
  EXPECT_THAT(npy_refusal(header("'|O'", "(1,)")), mentions("pickled"));
  EXPECT_THAT(npy_refusal(header("'<f2'", "(1,)")), mentions("float16"));
  EXPECT_THAT(npy_refusal(header("[('a', '<i4')]", "(1,)")), mentions("structured"));
  EXPECT_THAT(npy_refusal(header("'|i1'", "(4,)"), {1, 2, 3}),
              mentions("cut off", "needs 4", "has 3"));
  EXPECT_THAT(npy_refusal(header("'|i1'", "(1,)"), {1, 2}), mentions("too long"));
  EXPECT_THAT(npy_refusal(header("'|i1'", "(-1,)")), mentions("negative"));
  EXPECT_THAT(npy_refusal(header("'|i1'", "(1, 1, 1, 1, 1, 1, 1, 1, 1)")), mentions("rank", "8"));
  EXPECT_THAT(npy_refusal(header("'<i8'", "(4294967296, 4294967296)")), mentions("overflows"));
  EXPECT_THAT(npy_refusal(header("'|i1'", "(1099511627776,)")), mentions("cut off"));
  EXPECT_THAT(npy_refusal("{'descr': '|i1'}"), mentions("lacks"));
}

TEST(Npy, RefusesEveryCut) {
  const std::vector<std::uint8_t> file = read_file(test::golden("digits/expected0.npy"));
  for (std::size_t size = 0; size < file.size(); ++size) {
    EXPECT_THROW(parse_npy(std::span(file).first(size)), Error) << size;
  }
}

}  // namespace
}  // namespace npusim::driver::npy_test
