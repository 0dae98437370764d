// verify with TOSA sources, on the golden programs.
#include <gtest/gtest.h>
#include <npusim/conformance/check.h>

#include <filesystem>
#include <map>

#include "conformance/check/cases.h"
#include "conformance/tensors/tensor_fit.h"
#include "conformance/verify/layers.h"
#include "driver/formats/formats.h"
#include "driver/formats/test_support.h"

namespace npusim::conformance::delegates_test {
namespace {

using test::mentions;
using testing::Contains;
using testing::ElementsAre;

const std::string kPrograms = "conformance/golden/programs/";

TEST(VerifyTosa, IsSilentOnEveryGoldenProgram) {
  int verified = 0;
  for (const CheckItem& item : find_cases(std::vector{kPrograms})) {
    const std::filesystem::path source =
        std::filesystem::path(item.path).replace_filename("model.tosa");
    if (!exists(source)) continue;
    for (const std::vector<std::string>& inputs : {item.inputs, {}}) {
      const Verification result =
          verify({.source = source, .compiled = item.path, .inputs = inputs});
      EXPECT_TRUE(result.passed()) << item.id << ": " << result.summary();
      for (const LayerOutcome& layer : result.layers) {
        EXPECT_TRUE(layer.kind != "TRANSPOSE" || layer.status == LayerOutcome::Status::Equal)
            << item.id;
      }
      ++verified;
    }
  }
  EXPECT_GE(verified, 20);
}

TEST(VerifyTosa, FindsTheDelegateAndTheMethodOfASource) {
  const std::string folder = kPrograms + "executorch/resize_between/";
  VerifyOptions options{.source = folder + "part1.tosa",
                        .compiled = folder + "u55-128.pte",
                        .inputs = {folder + "input0.npy"}};
  EXPECT_THAT(verify(options).input_notes, Contains("this is delegate 1"));
  options.delegate = 0;
  EXPECT_THAT(test::refusal_of([&] { verify(options); }),
              mentions("not compiled from this source"));
  options.delegate = 2;
  EXPECT_THAT(test::refusal_of([&] { verify(options); }), mentions("no delegate 2"));

  options = {.source = kPrograms + "executorch/methods/part1.tosa",
             .compiled = kPrograms + "executorch/methods/u55-128.pte"};
  EXPECT_THAT(test::refusal_of([&] { verify(options); }), mentions("method 'forward'"));
  options.load.method = "head";
  EXPECT_TRUE(verify(options).passed());
  options.source = options.compiled;
  EXPECT_THAT(test::refusal_of([&] { verify(options); }),
              mentions("dump_intermediate_artifacts_to"));
}

// Flips a bit in each element of a layer's operand, and returns what verify says.
Verification with_changed_constant(const driver::tflite::Graph& right,
                                   const driver::Model& compiled, int layer, int position,
                                   int bit) {
  driver::tflite::Graph source = right;
  driver::tflite::Tensor& tensor = source.tensors[source.operators[layer].inputs[position]];
  Array values = tensor.constant();
  for (std::int64_t i = 0; i < values.size(); ++i)
    values.set_integer(i, values.integer(i) ^ 1 << bit);
  tensor.data = values.bytes;
  const driver::Model model = with_source_interface(source, compiled);
  return compare_layers(source, model, *make_fast_device(model.config), random_inputs(model, 1));
}

TEST(VerifyTosa, NamesTheOperatorWhoseConstantChanged) {
  const driver::tflite::Graph source = load_source(kPrograms + "tosa/channels_first/model.tosa");
  const std::map<std::string, std::pair<int, int>> changes = {
      {"CONV2D", {2, 11}}, {"DEPTHWISE_CONV2D", {1, 4}}, {"RESCALE", {1, 28}}, {"TABLE", {1, 2}}};
  for (const char* file : {"u55-128.npz", "u85-256.npz"}) {
    const driver::Model compiled = driver::load_model(kPrograms + "tosa/channels_first/" + file);
    for (int layer = 0; layer < std::ssize(source.operators); ++layer) {
      const auto change = changes.find(source.operators[layer].name);
      if (change == changes.end()) continue;
      const Verification result = with_changed_constant(
          source, compiled, layer, change->second.first, change->second.second);
      ASSERT_EQ(result.mismatches.size(), 1U) << file << ", " << layer << ": " << result.summary();
      EXPECT_THAT(result.mismatches[0].operators, Contains(layer))
          << file << ": " << result.summary();
      EXPECT_THAT(result.mismatches[0].kinds, testing::Not(Contains("MAX_POOL2D"))) << file;
    }
  }
}

const std::string kLookAlikes = "conformance/sources/tosa/look_alikes/";

TEST(VerifyTosa, DoesNotBlameAFusedTensorThatALaterOneResembles) {
  const driver::tflite::Graph source = load_source(kLookAlikes + "model.tosa");
  const std::map<std::string, int> bits = {{"RESCALE", 28}, {"TABLE", 2}};
  for (const char* file : {"u55-128.npz", "u85-256.npz"}) {
    const driver::Model compiled = driver::load_model(kLookAlikes + file);
    for (int layer = 0; layer < std::ssize(source.operators); ++layer) {
      const auto bit = bits.find(source.operators[layer].name);
      if (bit == bits.end()) continue;
      const Verification result = with_changed_constant(source, compiled, layer, 1, bit->second);
      ASSERT_EQ(result.mismatches.size(), 1U) << file << ", " << layer << ": " << result.summary();
      EXPECT_THAT(result.mismatches[0].operators, Contains(layer))
          << file << ": " << result.summary();
    }
  }
}

TEST(VerifyTosa, TakesTheShapeBeyondAReshapeAndNoOther) {
  EXPECT_TRUE(
      verify({.source = kLookAlikes + "model.tosa", .compiled = kLookAlikes + "u55-128.npz"})
          .passed());
  const driver::tflite::Graph source = load_source(kLookAlikes + "model.tosa");
  driver::Model compiled = driver::load_model(kLookAlikes + "u55-128.npz");
  compiled.tensors[compiled.inputs[0]].shape = {1, 4, 8};
  EXPECT_THAT(test::refusal_of([&] { with_source_interface(source, compiled); }),
              mentions("not compiled from this source"));
}

TEST(VerifyTosa, NamesThePyTorchNode) {
  const std::string folder = kPrograms + "executorch/classifier/";
  const driver::tflite::Graph source = load_source(folder + "model.tosa");
  const auto mix = std::ranges::find_if(source.operators, [](const driver::tflite::Operator& op) {
    return op.name == "CONV2D" && op.origin.ends_with("(mix)");
  });
  ASSERT_NE(mix, source.operators.end());
  const Verification result = with_changed_constant(
      source, driver::stream_alone(driver::load_program(folder + "u55-128.pte"), 0),
      static_cast<int>(mix - source.operators.begin()), 1, 5);
  EXPECT_THAT(result.mismatches.at(0).nodes, ElementsAre("conv2d_1 (mix)"));
  EXPECT_THAT(result.summary(), mentions("from PyTorch's conv2d_1 (mix)"));
}

TEST(VerifyTosa, NamesTheProductThatVelaMiscompiles) {
  const std::string folder = "conformance/sources/tosa/sliced_product/";
  const Verification result =
      verify({.source = folder + "model.tosa", .compiled = folder + "u55-128.npz"});
  EXPECT_THAT(result.mismatches.at(0).kinds, Contains("MATMUL"));
  EXPECT_THAT(result.summary(),
              mentions("known difference between Vela and TOSA", "arena was enlarged"));
}

}  // namespace
}  // namespace npusim::conformance::delegates_test
