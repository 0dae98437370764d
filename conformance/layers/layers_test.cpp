#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <npusim/conformance/diff.h>
#include <npusim/conformance/run.h>

#include <regex>
#include <string>
#include <vector>

#include "conformance/layers/layer_rows.h"
#include "driver/formats/test_support.h"

namespace npusim::conformance::layers_test {
namespace {

using test::golden;
using test::mentions;
using testing::ElementsAre;

RunOptions with_source(const std::string& name, const std::string& stem) {
  RunOptions options;
  options.model = golden(name + "/" + stem + ".tflite");
  options.source = golden(name + "/model.tflite");
  return options;
}

std::vector<int> operators_of(const RunResult& result) {
  std::vector<int> operators;
  operators.reserve(result.layers.size());
  for (const LayerRow& layer : result.layers) operators.push_back(layer.operator_index);
  return operators;
}

TEST(Layers, TheSourceAloneFindsWhatVelaRecorded) {
  for (const std::string stem : {"u55-128", "u55-32-size", "u55-128-legacy", "u65-256"}) {
    RunOptions options = with_source("problems/conv_chain", stem);
    const RunResult by_values = run(options);
    options.source.clear();
    options.debug_db = golden("problems/conv_chain/" + stem + "_debug.xml");
    const RunResult recorded = run(options);
    ASSERT_THAT(operators_of(by_values), ElementsAre(0, 1, 2, 3, 4)) << stem;
    ASSERT_EQ(operators_of(recorded), operators_of(by_values)) << stem;
    for (std::size_t i = 0; i < recorded.layers.size(); ++i) {
      EXPECT_EQ(by_values.layers[i].cycles, recorded.layers[i].cycles);
      EXPECT_EQ(by_values.layers[i].name, fmt::format("conv_2d_{}", i));
      if (stem != "u55-128-legacy") {
        EXPECT_EQ(recorded.layers[i].name, by_values.layers[i].name);
      }
    }
  }
}

TEST(Layers, AddUpToTheOperations) {
  for (const auto& [name, stem] : {std::pair("graphs/cascade_int8", "u55-128-size"),
                                   {"digits", "u55-128"},
                                   {"mixed/transpose", "u55-128"}}) {
    RunOptions options = with_source(name, stem);
    options.list_all_operations = false;
    const RunResult result = run(options);
    const Json report = parse_json(result.report_json());
    std::int64_t balance = 0;
    for (const Json& layer : report["layers"]) {
      EXPECT_TRUE(layer["operator"].is_number()) << name;
      balance += layer["cycles"].get<std::int64_t>();
    }
    EXPECT_GT(balance, 0);
    for (const Json& op : report["operations"]) {
      balance -= op["kind"] == "dma" ? 0 : op["cycles"].get<std::int64_t>();
    }
    EXPECT_EQ(balance, 0) << name;
    EXPECT_THAT(result.summary(), mentions(" layers:\n"));
  }
}

TEST(Layers, ACommandThatVelaLeftOutOfItsDatabaseIsNotGuessed) {
  const test::TemporaryFolder folder;
  RunOptions options = with_source("problems/conv_chain", "u55-128");
  const std::string xml = driver::read_text_file(golden("problems/conv_chain/u55-128_debug.xml"));
  options.debug_db =
      folder.write("debug.xml", std::regex_replace(xml, std::regex("\n540,1,.*"), ""));
  EXPECT_THAT(operators_of(run(options)), ElementsAre(0, 1, 2, 3, 4));
  options.source.clear();
  const RunResult result = run(options);
  EXPECT_THAT(operators_of(result), ElementsAre(0, 1, -1, 3, 4));
  EXPECT_THAT(result.notes, testing::Contains(mentions("1 operation", "source")));
}

TEST(Layers, AnotherModelsSourceIsRefused) {
  RunOptions options = with_source("digits", "u55-128");
  options.source = golden("problems/conv_chain/model.tflite");
  EXPECT_THAT(test::refusal_of([&] { run(options); }), mentions("not compiled from this source"));
}

TEST(Layers, DiffPairsThemHoweverTheyWereCut) {
  const test::TemporaryFolder folder;
  const auto report = [&](const std::string& stem) {
    const RunResult result = run(with_source("graphs/cascade_int8", stem));
    return std::pair(folder.write(stem, result.report_json()), result);
  };
  const auto [whole, plain] = report("u55-128");
  const auto [striped, cascaded] = report("u55-128-size");
  ASSERT_GT(cascaded.kernel_operations, plain.kernel_operations);
  EXPECT_THAT(
      diff({whole, striped}).text,
      mentions(fmt::format("of {} layers changed", plain.layers.size()), plain.layers[1].name));
  EXPECT_TRUE(diff({striped, striped}).equal);
}

TEST(Layers, ALongNameKeepsBothEndsAndWholeLetters) {
  EXPECT_EQ(shortened_name("model/block/conv", 16), "model/block/conv");
  EXPECT_EQ(shortened_name("model/block_17/conv", 16), "mode...k_17/conv");
  EXPECT_EQ(shortened_name("dense/Relu;dense/MatMul", 16), "dense/Relu");
  EXPECT_EQ(shortened_name("mod\u00e8le/block\u00e917/conv1", 16), "mod...17/conv1");
}

}  // namespace
}  // namespace npusim::conformance::layers_test
