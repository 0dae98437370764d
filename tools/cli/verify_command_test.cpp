#include <npusim/driver/tflite.h>

#include "tools/cli/test_support.h"

namespace npusim::cli::verify_command_test {

using test::golden;
using test::mentions;
using test::npusim_command;

struct VerifyCommand : ::testing::Test {
  // A copy of the source in which one layer's first bias differs.
  std::string with_changed_bias(int layer) const {
    const driver::tflite::Graph graph = driver::tflite::load(source);
    const driver::tflite::Tensor& bias = graph.tensors[graph.operators[layer].inputs[2]];
    driver::Bytes file = *graph.file;
    file[bias.data.data() - graph.file->data() + 1] ^= 0x10;
    return folder.write("changed.tflite", file);
  }

  const test::TemporaryFolder folder;
  const std::string chain = golden("problems/conv_chain/");
  const std::string source = chain + "model.tflite";
  const std::string compiled = chain + "u55-128.tflite";
};

TEST_F(VerifyCommand, NamesTheWrongLayerOfAChainAndDumpsEveryLayerFromOneRun) {
  const test::CommandResult result =
      npusim_command({"verify", with_changed_bias(2), compiled, "--input", chain + "input0.npy",
                      "--debug-db", chain + "u55-128_debug.xml", "--dump", folder / "layers",
                      "--report", folder / "report.json"});
  EXPECT_EQ(result.code, 1) << result.err;
  EXPECT_THAT(result.out, mentions("first mismatch: operator 2 (CONV_2D), tensor 'conv_2d_2'",
                                   "stream offset 0x", "first at [0, 0, 0, 0]: expected"));
  EXPECT_THAT(driver::read_text_file(folder / "report.json"), mentions("\"first_mismatch\": {"));
  for (int layer = 0; layer < 5; ++layer) {
    const auto dumped = [&](const char* side) {
      return driver::read_npy(folder /
                              fmt::format("layers/{0}/00{1}_conv_2d_{1}.npy", side, layer));
    };
    EXPECT_EQ(dumped("reference") == dumped("device"), layer < 2) << layer;
  }
}

TEST_F(VerifyCommand, TakesWhatOurOwnCompilerWrites) {
  const std::string own = folder / "own.npz";
  ASSERT_EQ(npusim_command({"compile", source, "-o", own}).code, 0);
  const test::CommandResult right = npusim_command({"verify", source, own});
  EXPECT_EQ(right.code, 0);
  EXPECT_THAT(right.out, mentions("no mismatch: 5 of 5 layers"));
  EXPECT_THAT(right.err, mentions("random"));
  EXPECT_THAT(npusim_command({"verify", with_changed_bias(3), own}).out,
              mentions("first mismatch: operator 3 "));
}

TEST_F(VerifyCommand, SaysWhyItCannotStart) {
  const auto expect_refusal = [](std::vector<std::string> arguments, const char* words) {
    arguments.insert(arguments.begin(), "verify");
    const test::CommandResult result = npusim_command(arguments);
    EXPECT_EQ(result.code, 2) << words;
    EXPECT_THAT(result.err, mentions(words));
  };
  expect_refusal({compiled, source}, "already compiled");
  expect_refusal({source, source}, "vela");
  expect_refusal({source, golden("digits/u55-128.tflite")}, "not compiled from this source");
  expect_refusal({source, compiled, "-i", golden("digits/input0.npy")}, "[1, 12, 12, 8]");
  expect_refusal({source, compiled, "--debug-db", source}, "debug database");
  const std::string copy = with_changed_bias(0);
  expect_refusal({copy, compiled, "--report", copy}, "cannot also be an output");
}

TEST_F(VerifyCommand, AFaultNamesTheCompiledFile) {
  const test::CommandResult result =
      npusim_command({"verify", source, compiled, "--cycle-limit", "10"});
  EXPECT_EQ(result.code, 3);
  EXPECT_THAT(result.err, mentions(compiled));
}

}  // namespace npusim::cli::verify_command_test
