#include "conformance/tensors/labels.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <vector>

#include "driver/formats/test_support.h"
#include "model/base/bytes.h"
#include "model/base/json.h"

namespace npusim::conformance::labels_test {
namespace {

using test::mentions;
using test::refusal_of;
using testing::ElementsAre;

std::vector<std::int64_t> of_text(const std::string& text) {
  return parse_labels(as_byte_span(text));
}

TEST(Labels, AreReadAsPeopleSaveThem) {
  for (const char* text :
       {"3\n0\n12\n", "\xEF\xBB\xBFlabel\r\n3\r\n0\r\n\r\n12", "3, 0, 12", "[3, 0, 12]\n",
        "# saved\n3.000e+00\n0.0\n1.2e+01\n", "\"3\";\n\"0\";\n\"12\";\n"}) {
    EXPECT_THAT(of_text(text), ElementsAre(3, 0, 12)) << text;
  }
  const std::vector<float> rows = {0, 0, 1, 1, 0, 0};
  EXPECT_THAT(parse_labels(driver::to_npy(Array::from_floats({2, 3}, rows))), ElementsAre(2, 0));
  EXPECT_THAT(parse_labels(driver::to_npy(Array::from_floats({6, 1}, rows))),
              ElementsAre(0, 0, 1, 1, 0, 0));
  EXPECT_THAT(refusal_of([&] {
                parse_labels(driver::to_npy(Array::from_floats({3, 2}, rows)));
              }),
              mentions("row 0 is not one-hot"));
  for (const auto& [text, cause] : {std::pair("0,3\n1,0\n", "several columns"),
                                    {"cat\ndog\n", "no line starts with a class number"},
                                    {"1\n2.5\n", "label 1 is '2.5'"},
                                    {"1\n-1\n", "label 1 is '-1'"}}) {
    const std::string file = text;
    EXPECT_THAT(refusal_of([&] { of_text(file); }), mentions(cause));
  }
}

TEST(Labels, GiveTheShareOfRightAnswers) {
  const test::TemporaryFolder folder;
  const Array scores = driver::read_npy(test::golden("digits/held_out/scores.npy"));
  const std::vector<std::int64_t> values = scores.integers();
  const std::int64_t samples = scores.shape[0];
  // LiteRT's answers, but for the first three.
  std::vector<std::int64_t> labels(samples);
  for (std::int64_t i = 0; i < samples; ++i) {
    const auto row = values.begin() + 10 * i;
    labels[i] = (std::max_element(row, row + 10) - row + (i < 3 ? 1 : 0)) % 10;
  }
  RunOptions options;
  options.model = test::golden("digits/u55-128.tflite");
  options.device.mode = Mode::Fast;
  options.inputs = {test::golden("digits/held_out/images.npy")};
  options.labels =
      folder.write("labels.npy", Array::from_integers(DataType::UInt8, {samples}, labels));
  options.repeat = 2;
  const RunResult result = run(options);
  EXPECT_EQ(result.accuracy->samples, samples);
  EXPECT_EQ(result.accuracy->first, samples - 3);
  EXPECT_EQ(parse_json(result.report_json())["accuracy"]["top1"],
            static_cast<double>(samples - 3) / static_cast<double>(samples));
  EXPECT_THAT(result.summary(), mentions("accuracy: top-1"));

  labels[5] = 10;
  folder.write("labels.npy", Array::from_integers(DataType::UInt8, {samples}, labels));
  EXPECT_THAT(refusal_of([&] { run(options); }), mentions("label 5 is 10", "0 to 9"));
  options.labels = folder.write("few.txt", std::string("1\n2\n"));
  EXPECT_THAT(refusal_of([&] { run(options); }), mentions("few.txt", "2 labels"));
  options.inputs.clear();
  EXPECT_THAT(refusal_of([&] { run(options); }), mentions("random"));
}

}  // namespace
}  // namespace npusim::conformance::labels_test
