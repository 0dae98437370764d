// One golden model in the forms in which vendors ship them.
#include <fmt/ranges.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <npusim/conformance/run.h>

#include <string>
#include <vector>

#include "driver/formats/c_declarations.h"
#include "driver/formats/test_support.h"
#include "model/base/bytes.h"
#include "model/base/json.h"

namespace npusim::conformance::vendor_forms_test {
namespace {

using test::golden;
using test::mentions;
using test::refusal_of;

std::string c_array(const std::string& name, ByteSpan bytes) {
  return fmt::format("const SECTION(\"rom\") uint8_t {}[{}] ALIGN(16) = {{\n{:#04x}\n}};\n", name,
                     bytes.size(), fmt::join(bytes, ", "));
}

class VendorForms : public testing::Test {
 protected:
  VendorForms() {
    options_.inputs = {golden("digits/input0.npy")};
    options_.expected = {golden("digits/expected0.npy")};
    options_.load.layout = folder_.write("layout.json", json_text(layout()));
    options_.sanitize = true;
  }

  Json layout() const {
    const auto entry = [&](int index) {
      const driver::ModelTensor& tensor = model_.tensors[index];
      return Json{{"offset", tensor.placement->offset}, {"shape", tensor.shape}, {"dtype", "int8"}};
    };
    return {{"arena_bytes", model_.arena_bytes()},
            {"inputs", Json::array({entry(model_.inputs[0])})},
            {"outputs", Json::array({entry(model_.outputs[0])})}};
  }
  ByteSpan payload() const {
    return model_.graph.tensors[model_.graph.operators[0].inputs[0]].data;
  }
  ByteSpan constants() const { return model_.streams[0].constants; }
  std::string both() const {
    return "const TfArray<2, int> size = {2, {1, 10}};\nnamespace g0 {\n" +
           c_array("data1", payload()) + c_array("data2", constants()) + "}\n";
  }
  bool exact() const {
    const RunResult result = run(options_);
    return result.compared && result.passed();
  }
  std::string refusal() const {
    return refusal_of([&] { run(options_); });
  }

  const driver::Model model_ = driver::load_model(golden("digits/u55-128.tflite"));
  const test::TemporaryFolder folder_;
  RunOptions options_;
};

TEST_F(VendorForms, AStreamRunsWithItsConstantsInOneFileOrTwo) {
  options_.model = folder_.write("both.cpp", both());
  EXPECT_TRUE(exact());
  for (const std::string& stream :
       {folder_.write("stream.c", c_array("stream", payload())),
        folder_.write("stream.bin", payload()), folder_ / "both.cpp:data1"}) {
    options_.model = stream;
    options_.load.constants.clear();
    EXPECT_THAT(refusal(), mentions("without its weights", "constants"));
    for (const std::string& file :
         {folder_.write("constants.c", c_array("weights", constants())),
          folder_.write("constants.bin", constants()), folder_ / "both.cpp"}) {
      options_.load.constants = file;
      EXPECT_TRUE(exact()) << stream << " " << file;
    }
  }
  options_.model = folder_.write("words.c", fmt::format("uint32_t words[] = {{{:#x}}};",
                                                        fmt::join(model_.streams[0].words, "U,")));
  EXPECT_THAT(refusal(), mentions("which NPU"));
  options_.npu = model_.config;
  EXPECT_TRUE(exact());
  options_.load.constants = folder_.write("short.bin", constants().first(100));
  EXPECT_THAT(refusal(), mentions("short.bin", "but this has 100"));
}

TEST_F(VendorForms, AStreamAloneGivesTheModelsCycles) {
  RunOptions options;
  options.model = golden("digits/u55-128.tflite");
  const std::uint64_t cycles = run(options).total->active_cycles;
  options.model = folder_.write("both.cpp", both());
  EXPECT_EQ(run(options).total->active_cycles, cycles);
  options.sanitize = true;
  EXPECT_THAT(refusal_of([&] { run(options); }), mentions("cannot be checked", "layout"));
  options.sanitize = false;
  options.inputs = options_.inputs;
  EXPECT_THAT(refusal_of([&] { run(options); }), mentions("keeps its tensors", "layout"));
}

TEST_F(VendorForms, WhatIsAmbiguousOrIdleIsRefused) {
  options_.model = folder_.write("two.c", both() + c_array("other", payload()));
  EXPECT_THAT(refusal(), mentions("several command streams", "data1", "other"));
  options_.model = folder_.write("two.c", both() + c_array("other", constants()));
  EXPECT_THAT(refusal(), mentions("could be the constants", "data2", "other"));
  options_.model += ":data3";
  EXPECT_THAT(refusal(), mentions("no such array", "data1"));
  options_.model = golden("digits/u55-128.tflite");
  EXPECT_THAT(refusal(), mentions("layout", "bare command stream"));
  options_.model = folder_.write("zeros.bin", driver::Bytes(64));
  options_.load.layout.clear();
  options_.npu = model_.config;
  EXPECT_THAT(refusal(), mentions("not a model"));
}

TEST_F(VendorForms, ABadLayoutIsRefusedWithItsCause) {
  options_.model = folder_.write("both.cpp", both());
  const auto changed = [&](const char* place, const Json& value) {
    Json json = layout();
    json[Json::json_pointer(place)] = value;
    folder_.write("layout.json", json_text(json));
    return refusal();
  };
  EXPECT_THAT(changed("/arena", 5), mentions("layout.json", "unknown key 'arena'"));
  EXPECT_THAT(changed("/arena_bytes", 16), mentions("arena_bytes is 16"));
  EXPECT_THAT(changed("/inputs/0/offset", -1), mentions("inputs[0]", "'offset'"));
  EXPECT_THAT(changed("/inputs/0/offset", "0x100000"), mentions("ends at byte"));
  EXPECT_THAT(changed("/inputs/0/shape", {1 << 30, 1 << 30, 1 << 30}), mentions("inputs[0]"));
  EXPECT_THAT(changed("/inputs/0/shape/0", 0), mentions("'shape'"));
  EXPECT_THAT(changed("/inputs/0/scale", 0), mentions("'scale'"));
  EXPECT_THAT(changed("/inputs/1", layout()["inputs"][0]), mentions("overlap"));
  EXPECT_THAT(changed("/outputs/0/dtype", "int7"), mentions("outputs[0]", "int7"));
  EXPECT_THAT(changed("/outputs/0/region", 0), mentions("'region'"));
  EXPECT_THAT(changed("/outputs", 3), mentions("'outputs' must be a list"));
  EXPECT_THAT(changed("/format_version", 2), mentions("'format_version'"));
}

TEST_F(VendorForms, AModelIsFoundInAFlashImage) {
  options_.load.layout.clear();
  const std::string model(as_text(*model_.storage));
  const std::string image = "{\"id\": \"TFL3\"}" + std::string(5106, '\xFF') + model + "\xFF\xFF";
  for (const std::string& file : {image, c_array("image", as_byte_span(image))}) {
    options_.model = folder_.write("flash", file);
    EXPECT_TRUE(exact());
    EXPECT_THAT(run(options_).notes, testing::Contains(mentions("byte 5120")));
  }
  folder_.write("flash", image + model);
  EXPECT_THAT(refusal(), mentions("models at bytes 5120, "));
  folder_.write("flash", image.substr(0, 6000));
  EXPECT_THAT(refusal(), mentions("byte 5120", "cut off"));
}

TEST_F(VendorForms, TensorsMayBeCArrays) {
  const Array input = driver::read_npy(options_.inputs[0]);
  const std::string vectors =
      fmt::format("static const int8_t image[] = {{{}}};\n", fmt::join(input.integers(), ", ")) +
      c_array("scores", driver::read_npy(options_.expected[0]).bytes);
  options_.model = golden("digits/u55-128.tflite");
  options_.load.layout.clear();
  options_.inputs = options_.expected = {folder_.write("vectors.h", vectors)};
  EXPECT_TRUE(exact());
  folder_.write("vectors.h", vectors + c_array("blank", driver::Bytes(input.bytes.size())));
  EXPECT_THAT(refusal(), mentions("several arrays fit", "image", "blank"));
  options_.inputs[0] += ":image";
  EXPECT_TRUE(exact());
}

TEST(CTensor, KeepsTheDeclaredTypeAndNamesTheLineOfAFault) {
  const auto read = [](const char* source, DataType type) {
    return driver::parse_c_tensor(source, type, {2, 2});
  };
  const std::vector<float> reals = {1.5F, -2e-3F, 0.25F, 7};
  EXPECT_EQ(read("float x[2][2] = {{1.5f, -2e-3}, {+.25F, 7},};", DataType::Int8),
            Array::from_floats({2, 2}, reals));
  const std::vector<std::int64_t> codes = {1, -300, -1, 8};
  for (const char* source : {"const short x[4] = {1, -300, (short)0xFFFF, 010};",
                             "constexpr std::array<int16_t, 4> x{1, -300, -1, /* last */ 8};",
                             "unsigned char x[] = {1, 0, 0xd4, 0xfe, 255, 255, 8, 0};",
                             R"(char x[] = "\x01\0\xd4\xfe" "\377\377\b\0";)"}) {
    EXPECT_EQ(read(source, DataType::Int16), Array::from_integers(DataType::Int16, {2, 2}, codes))
        << source;
  }
  for (const auto& [source, cause] : {std::pair("int8_t x[] = {1,\n2,\n300, 4};", "line 3: '300'"),
                                      {"int8_t x[] = {1, 2 3, 4};", "'2 3'"},
                                      {"int8_t x[] = {1, 2, 3, 4,", "cut off"},
                                      {"int8_t x[] = {1, 2, 3};", "x (3 bytes)"}}) {
    const char* text = source;
    EXPECT_THAT(refusal_of([&] { read(text, DataType::Int8); }), mentions(cause));
  }
}

}  // namespace
}  // namespace npusim::conformance::vendor_forms_test
