#include "conformance/views/view_case.h"

#include <gmock/gmock.h>

#include <fstream>

#include "conformance/suites/watched_device.h"

namespace npusim::conformance::view_case_test {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::string_view kCase =
    R"({"id":"a","base":{"shape":[2,2],"dtype":"uint8","quantizer":null,"first":0},)"
    R"("ops":[{"op":"t","args":[]}],"expect":{"shape":[2,2],"strides":[1,2],"storage_offset":0,)"
    R"("is_contiguous":false,"aliases_base":true,"dtype":"uint8","quantizer":null,)"
    R"("values":[0,98,177,19]}})";

std::string failure_with(std::string_view old_text, std::string_view new_text) {
  std::string line(kCase);
  line.replace(line.rfind(old_text), old_text.size(), new_text);
  return view_case_failure(line, driver::Context(make_fast_device(NpuConfig())));
}

std::string failure_expecting_refusal(std::string_view op) {
  const std::string_view tail = kCase.substr(kCase.find(R"({"op")"));
  return failure_with(tail, std::string(op) + R"(],"expect":{"error":true,"op_index":0}})");
}

TEST(ViewCases, PyTorchsResultsHoldInBothModes) {
  std::ifstream file("conformance/golden/tensors/views.jsonl");
  int count = 0;
  for (std::string line; std::getline(file, line); ++count) {
    for (const auto mode : {WatchedDevice::Mode::Fast, WatchedDevice::Mode::Timed}) {
      WatchedDevice device(view_case_config(line), mode);
      EXPECT_EQ(view_case_failure(line, device.context()), "") << line;
      EXPECT_EQ(device.findings(), "") << line;
    }
  }
  EXPECT_GE(count, 200);
}

TEST(ViewCases, EachChangedExpectationFails) {
  EXPECT_EQ(failure_with("177", "177"), "");
  EXPECT_THAT(failure_with("177", "176"), HasSubstr("expected 176, got 177"));
  EXPECT_THAT(failure_with("177", "433"), HasSubstr("values"));
  EXPECT_THAT(failure_with(",19]", "]"), HasSubstr("number of values"));
  EXPECT_THAT(failure_with("true", "false"), HasSubstr("aliases_base"));
  EXPECT_THAT(failure_with("false", "true"), HasSubstr("is_contiguous"));
  EXPECT_THAT(failure_with("[1,2]", "[2,1]"), HasSubstr("strides"));
  EXPECT_THAT(failure_with("[2,2]", "[4]"), HasSubstr("shape"));
  EXPECT_THAT(failure_with(R"(offset":0)", R"(offset":1)"), HasSubstr("storage_offset"));
  EXPECT_THAT(failure_with("uint8", "int8"), HasSubstr("dtype"));
  EXPECT_THAT(failure_with("null", R"({"scheme":"per_tensor","scale":1,"zero_point":0})"),
              HasSubstr("quantizer"));
  EXPECT_THAT(failure_with("19]", R"(19],"base_values":[0,98,177,19])"), HasSubstr("base_values"));
  EXPECT_THAT(failure_with(R"("t","args":[])", R"("select","args":[0,2])"), HasSubstr("refused"));
  EXPECT_THAT(failure_expecting_refusal(R"({"op":"t"})"), HasSubstr("should have been refused"));
}

TEST(ViewCases, AMalformedCaseIsNoRefusal) {
  EXPECT_EQ(failure_expecting_refusal(R"({"op":"select","args":[0,2]})"), "");
  for (const std::string& op :
       {std::string(R"({"op":"selcet","args":[0,2]})"),
        std::string(R"({"op":"select","args":[0]})"),
        std::string(R"({"op":"select","args":[0,2.5]})"), std::string(R"({"op":"t","argz":[]})"),
        std::string(R"({"op":"copy_","args":[{"shape":[-1],"dtype":"int8","first":0}]})"),
        std::string(100, '[') + std::string(100, ']'), std::string("{")}) {
    EXPECT_THAT([&] { failure_expecting_refusal(op); },
                ThrowsMessage<Error>(HasSubstr("malformed")))
        << op;
  }
}

}  // namespace npusim::conformance::view_case_test
