#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <npusim/driver/files.h>
#include <npusim/model/stream.h>

#include <deque>
#include <filesystem>
#include <functional>
#include <nlohmann/json.hpp>

#include "conformance/check/cases.h"
#include "conformance/sources/tflite/debug_database.h"
#include "conformance/sources/tflite/interpreter.h"
#include "conformance/verify/layers.h"
#include "driver/formats/test_support.h"

namespace npusim::conformance::verify_test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Status = LayerOutcome::Status;

const std::string kCases = "conformance/golden/cases/";
const std::string kChain = "problems/conv_chain";

// A golden case, either side of which a test may change.
struct Subject {
  Subject(const std::string& name, const std::string& file)
      : source(load_source(kCases + name + "/model.tflite")),
        compiled(with_source_interface(source, driver::load_model(kCases + name + "/" + file))) {
    for (const std::string& path : numbered_files(kCases + name, "input")) {
      inputs.push_back(driver::read_npy(path));
    }
  }

  Verification verify(const LayerOptions& options = {}) const {
    return compare_layers(source, compiled, *make_fast_device(compiled.config), inputs, options);
  }

  driver::tflite::Tensor& result_of(int layer) {
    return source.tensors[source.operators[layer].outputs[0]];
  }

  Array reference_result(int layer) const {
    Interpreter interpreter(source);
    interpreter.run(inputs);
    return *interpreter.value(source.operators[layer].outputs[0]);
  }

  // Adds to the last channel's.
  void change_bias(int layer, std::int64_t step) {
    driver::tflite::Tensor& tensor = source.tensors[source.operators[layer].inputs.back()];
    Array& bias = constants.emplace_back(tensor.constant());
    bias.set_integer(bias.size() - 1, bias.integer(bias.size() - 1) + step);
    tensor.data = bias.bytes;
  }

  std::vector<KernelOperation> operations() const {
    std::vector<KernelOperation> found;
    for (const Command& command : decode_stream(compiled.config, compiled.streams[0].words)) {
      if (const auto* op = std::get_if<KernelOperation>(&command)) found.push_back(*op);
    }
    return found;
  }

  void change_operation(std::uint32_t offset, const std::function<void(KernelOperation&)>& change) {
    StreamWriter writer(compiled.config);
    for (Command command : decode_stream(compiled.config, compiled.streams[0].words)) {
      if (offset_of(command) == offset) change(std::get<KernelOperation>(command));
      writer.add(command);
    }
    compiled.streams[0].words = writer.words();
  }

  driver::tflite::Graph source;
  driver::Model compiled;
  std::vector<Array> inputs;
  std::deque<Array> constants;
};

bool has_bias(const driver::tflite::Operator& op) {
  return op.name.ends_with("CONV_2D") || op.name == "FULLY_CONNECTED" ||
         op.name == "TRANSPOSE_CONV";
}

TEST(Verify, IsSilentOnEveryGoldenFile) {
  const std::vector<CheckItem> items = find_cases(std::vector{kCases});
  EXPECT_GT(items.size(), 400U);
  for (const CheckItem& item : items) {
    const std::filesystem::path path = std::filesystem::relative(item.path, kCases);
    const Verification result = Subject(path.parent_path(), path.filename()).verify();
    EXPECT_TRUE(result.passed()) << item.id << ": " << result.summary();
  }
}

void expect_changed_bias_named(const std::string& name, const std::string& file, int layer,
                               std::int64_t step) {
  SCOPED_TRACE(name + "/" + file + ", operator " + std::to_string(layer));
  Subject subject(name, file);
  const Array right = subject.reference_result(layer);
  subject.change_bias(layer, right.type == DataType::Int16 ? step * 256 : step);
  const std::optional<Mismatch> truth = compare(subject.reference_result(layer), right);
  const Verification result = subject.verify();
  ASSERT_EQ(result.mismatches.size(), truth ? 1U : 0U) << result.summary();
  if (!truth) return;
  const LayerMismatch& found = result.mismatches[0];
  EXPECT_THAT(found.operators, Contains(layer));
  for (const int other : found.operators) {
    EXPECT_TRUE(other == layer || !has_bias(subject.source.operators[other])) << other;
  }
  if (found.name == subject.result_of(layer).name) {
    EXPECT_EQ(found.mismatch.message(), truth->message());
  }
}

TEST(Verify, NamesTheLayerWhoseBiasChangedInTheSource) {
  const std::pair<std::string, std::string> files[] = {
      {kChain, "u55-128-legacy.tflite"},
      {"graphs/cascade_int8", "u55-32-size.tflite"},
      {"graphs/cascade_int16", "u55-128-size-legacy.tflite"},
      {"graphs/inverted_residuals", "u65-512.tflite"},
      {"formats/gated_residual", "u65-512.npz"},
      {"formats/two_in_two_out", "u55-128-cop2-separate-io.tflite"},
      {"mixed/fully_connected", "u55-128.tflite"},
      {"mixed/float_ends", "u55-128.tflite"},
      {"operators/transpose_conv_int8", "u55-128.tflite"},
      {"u85/chain", "u85-256.tflite"},
      {"u85/kept_accumulators", "u85-256.tflite"},
      {"u85/transposed_convolution", "u85-1024.tflite"},
      {"digits", "u55-64.tflite"}};
  for (const auto& [name, file] : files) {
    const driver::tflite::Graph source = load_source(kCases + name + "/model.tflite");
    for (int layer = 0; layer < std::ssize(source.operators); ++layer) {
      if (!has_bias(source.operators[layer])) continue;
      for (const int step : {300, -5'000'000}) expect_changed_bias_named(name, file, layer, step);
    }
  }
}

TEST(Verify, NamesTheLayerAndCommandWhoseBiasChangedInTheCompiledFile) {
  for (int layer = 0; layer < 5; ++layer) {
    Subject subject(kChain, "u55-32-size.tflite");
    const KernelOperation op = subject.operations().at(layer);
    const std::span<const std::uint8_t> original = subject.compiled.streams[0].constants;
    std::vector<std::uint8_t> constants(original.begin(), original.end());
    ASSERT_EQ(op.scales[0].region.index, driver::kConstantsRegion);
    constants[op.scales[0].offset + 2 * 10 + 1] ^= 0x10;  // channel 2, by 4096
    subject.compiled.streams[0].constants = constants;

    for (const std::string& database :
         {std::string(), kCases + kChain + "/u55-32-size_debug.xml"}) {
      const Verification result = subject.verify({.debug_database = database});
      ASSERT_EQ(result.mismatches.size(), 1U) << result.summary();
      EXPECT_THAT(result.mismatches[0].operators, ElementsAre(layer));
      EXPECT_EQ(result.mismatches[0].writer.offset, op.offset);
      EXPECT_EQ(result.mismatches[0].mismatch.coordinate.back(), 2);
    }
  }
}

TEST(Verify, ComparesEachMemberOfAChain) {
  const Verification result = Subject("u85/chain", "u85-256.tflite").verify();
  for (const LayerOutcome& layer : result.layers) EXPECT_EQ(layer.status, Status::Equal);
  EXPECT_EQ(result.layers.size(), 4U);
}

TEST(Verify, KnowsThatVelaResizesWithHalfPixelCentresForTheU85) {
  Subject subject("u85/nearest_ties", "u85-256.tflite");
  subject.source.operators[0].options.scalars["half_pixel_centers"] = 0;
  const Verification result = subject.verify();
  ASSERT_EQ(result.mismatches.size(), 1U);
  EXPECT_THAT(result.mismatches[0].known_difference, HasSubstr("half-pixel"));
}

TEST(Verify, NamesTheOneWrongStripeOfACascade) {
  const Subject right("graphs/cascade_int8", "u55-128-size.tflite");
  const std::vector<KernelOperation> stripes = right.operations();
  ASSERT_GT(stripes.size(), 2 * right.source.operators.size());
  for (std::size_t index = 0; index < stripes.size(); index += 7) {
    Subject subject = right;
    subject.change_operation(stripes[index].offset,
                             [](KernelOperation& op) { op.ofm.zero_point ^= 1; });
    const Verification result = subject.verify();
    ASSERT_EQ(result.mismatches.size(), 1U) << index << ": " << result.summary();
    EXPECT_EQ(result.mismatches[0].writer.offset, subject.operations()[index].offset) << index;
    EXPECT_LE(result.mismatches[0].mismatch.count, stripes[index].ofm.shape.elements()) << index;
  }
}

TEST(Verify, TellsWrongLayersFromThoseThatOnlyGetWrongValues) {
  Subject subject(kChain, "u55-128.tflite");
  for (const int layer : {0, 1, 3}) subject.change_bias(layer, 9000);
  std::vector<Status> statuses;
  for (const LayerOutcome& layer : subject.verify().layers) statuses.push_back(layer.status);
  EXPECT_THAT(statuses, ElementsAre(Status::Differs, Status::Differs, Status::Equal,
                                    Status::Differs, Status::Equal));
}

TEST(Verify, FindsAnErrorThatDiesOutBeforeTheOutput) {
  int hidden = 0;
  for (std::int64_t step = 1; step < 200; step += 3) {
    Subject subject("digits", "u55-128.tflite");
    const Array right = subject.reference_result(0);
    subject.change_bias(0, step);
    const Verification result = subject.verify();
    EXPECT_EQ(result.passed(), subject.reference_result(0) == right) << step;
    if (!result.passed() && result.differing_outputs == 0) ++hidden;
  }
  EXPECT_GT(hidden, 0);
}

TEST(Verify, NamesAnOperatorThatVelaRewrites) {
  Subject subject("rules/two_softmaxes", "u55-128.tflite");
  subject.source.operators[0].options.scalars["beta"] *= 0.8;
  const Verification result = subject.verify();
  ASSERT_EQ(result.mismatches.size(), 1U) << result.summary();
  EXPECT_THAT(result.mismatches[0].operators, ElementsAre(0));
}

TEST(Verify, ReportsARightResultThatMissesTheOutput) {
  Subject subject(kChain, "u55-128.tflite");
  subject.compiled.region_bytes[driver::kArenaRegion] += 1 << 16;
  subject.change_operation(subject.operations().back().offset,
                           [](KernelOperation& op) { op.ofm.tile_offsets[0] += 1 << 15; });
  const Verification result = subject.verify();
  ASSERT_FALSE(result.passed());
  EXPECT_THAT(result.mismatches[0].operators, ElementsAre(4));
}

TEST(Verify, SaysWhenADifferenceIsKnown) {
  Subject subject("operators/leaky_relu_int16", "u55-128.tflite");
  subject.source.operators[0].options.scalars["alpha"] *= 1.00002;
  EXPECT_THAT(subject.verify().summary(), HasSubstr("known difference"));
  subject.source.operators[0].options.scalars["alpha"] *= 2;
  EXPECT_EQ(subject.verify().mismatches.at(0).known_difference, "");
  EXPECT_THAT(Subject("lstm", "u55-128.tflite").verify().summary(), HasSubstr("TFLite Micro"));
}

TEST(Verify, KnowsTheLegacyCascadeByItsShapeAndRoundingByItsSize) {
  driver::tflite::Graph graph{.tensors = {{.type = DataType::Int8}, {}, {}}};
  graph.operators = {{.name = "RESIZE_NEAREST_NEIGHBOR", .inputs = {0}, .outputs = {1}},
                     {.name = "MAX_POOL_2D", .inputs = {1}, .outputs = {2}}};
  const Mismatch gross = {.largest_difference = 90};
  EXPECT_EQ(tflite_language().known_difference(graph, 1, gross), "");
  graph.operators[1].options.scalars["stride_h"] = 3;
  EXPECT_THAT(std::string(tflite_language().known_difference(graph, 1, gross)),
              HasSubstr("rolling buffer"));
  graph.operators[1].name = "SUM";
  EXPECT_EQ(tflite_language().known_difference(graph, 1, gross), "");
  EXPECT_NE(tflite_language().known_difference(graph, 1, {.largest_difference = 1}), "");
}

TEST(Verify, DumpsEveryLayerOfBothSides) {
  const test::TemporaryFolder folder;
  const Subject right("graphs/cascade_int8", "u55-32-size.tflite");
  Subject subject = right;
  subject.change_bias(0, 9000);
  subject.result_of(1).name = "../../out\n/side";
  const Verification result = subject.verify({.dump_folder = folder.path()});
  ASSERT_EQ(result.layers.size(), subject.source.operators.size());
  EXPECT_EQ(result.layers[1].file, "001_______out__side.npy");
  for (const LayerOutcome& layer : result.layers) {
    EXPECT_EQ(driver::read_npy(folder / ("reference/" + layer.file)),
              subject.reference_result(layer.operator_index));
    EXPECT_EQ(driver::read_npy(folder / ("device/" + layer.file)),
              right.reference_result(layer.operator_index));
  }
}

TEST(Verify, KeepsTheFieldsOfReportVersion1) {
  Subject subject(kChain, "u55-128.tflite");
  EXPECT_TRUE(nlohmann::json::parse(subject.verify().report_json()).at("first_mismatch").is_null());
  subject.change_bias(2, 2000);
  const auto report = nlohmann::json::parse(subject.verify().report_json()).flatten();
  const auto sample =
      nlohmann::json::parse(driver::read_text_file("conformance/verify/report_v1.json")).flatten();
  for (const auto& [path, value] : sample.items()) EXPECT_EQ(report.at(path), value) << path;
}

TEST(Verify, RefusesFilesThatDoNotBelongTogether) {
  const driver::tflite::Graph source = load_source(kCases + kChain + "/model.tflite");
  EXPECT_THAT(
      [&] { with_source_interface(source, driver::load_model(kCases + "digits/u55-64.tflite")); },
      ThrowsMessage<Error>(HasSubstr("was not compiled from this source: its input 0 is")));
  const Subject subject(kChain, "u55-128.tflite");
  EXPECT_THAT([&] { subject.verify({.debug_database = kCases + kChain + "/u65-256_debug.xml"}); },
              ThrowsMessage<Error>(HasSubstr("one run of Vela")));
}

TEST(DebugDatabase, NamesTheLayersForBothCoresAndRefusesDamage) {
  for (const std::string stem : {"u55-32-size", "u55-128-legacy"}) {
    const Subject subject(kChain, stem + ".tflite");
    const std::string xml = driver::read_text_file(kCases + kChain + "/" + stem + "_debug.xml");
    const DebugDatabase database = DebugDatabase::parse(xml, subject.compiled);
    std::vector<int> layers;
    for (const KernelOperation& op : subject.operations()) {
      layers.push_back(database.layer_at(0, op.offset)->operator_index);
    }
    EXPECT_THAT(layers, ElementsAre(0, 1, 2, 3, 4));
    EXPECT_EQ(database.layer_at(0, 0), nullptr);

    std::string renamed = xml;
    renamed.replace(renamed.find("ext_key"), 3, "abc");
    for (const std::string& bad :
         {xml.substr(0, xml.size() / 2), renamed, std::string("<debug/>")}) {
      EXPECT_THROW(DebugDatabase::parse(bad, subject.compiled), Error);
    }
  }
}

}  // namespace
}  // namespace npusim::conformance::verify_test
