#include <gtest/gtest.h>
#include <npusim/conformance/mismatch.h>

#include <random>
#include <set>

#include "conformance/reference/tosa/operators.h"
#include "conformance/sources/language.h"
#include "conformance/sources/tflite/host_executor.h"
#include "conformance/sources/tflite/interpreter.h"
#include "driver/formats/test_support.h"
#include "driver/formats/tosa/tosa.h"

namespace npusim::conformance::tosa_test {
namespace {

using driver::tflite::Graph;
using test::mentions;

const std::string kSamples = "conformance/sources/tosa/operator_samples.tosa";
const std::string kSmall = "conformance/golden/programs/tosa/int16/model.tosa";

driver::tflite::Operator& first_named(Graph& graph, std::string_view name) {
  return *std::ranges::find(graph.operators, name, &driver::tflite::Operator::name);
}

std::string refusal_to_run(const Graph& graph) {
  return test::refusal_of([&] { Interpreter(graph).run({}); });
}

TEST(TosaReference, GivesTheReferenceModelsResultForEveryIntegerOperator) {
  const Graph graph = load_source(kSamples);
  const std::vector<Array> outputs = Interpreter(graph).run({});
  ASSERT_GT(outputs.size(), 250U);
  std::set<std::string> names;
  for (int index = 0; index < std::ssize(graph.operators); ++index) {
    for (const int tensor : graph.operators[index].outputs) {
      const auto place = std::ranges::find(graph.outputs, tensor) - graph.outputs.begin();
      const auto mismatch = compare(outputs.at(place + 1), outputs.at(place));
      EXPECT_FALSE(mismatch) << operator_label(graph, index) << ": " << mismatch->summary();
      names.insert(graph.operators[index].name);
    }
  }
  EXPECT_EQ(names.size(), 54U);
}

TEST(TosaReference, SaysWhenTosaDefinesNoResult) {
  using reference::Tensor;
  using reference::Type;
  const auto broken = [](const std::string& name, std::int64_t a, std::int64_t b) {
    return reference::tosa::evaluate({.name = name,
                                      .inputs = {Tensor::from_integers(Type::Int32, {1}, {a}),
                                                 Tensor::from_integers(Type::Int32, {1}, {b})},
                                      .type = Type::Int32,
                                      .shape = {1}})
        .undefined;
  };
  EXPECT_EQ(broken("ADD", INT32_MAX, 0), "");
  EXPECT_THAT(broken("ADD", INT32_MAX, 1), mentions("does not fit"));
  EXPECT_THAT(broken("INTDIV", 1, 0), mentions("zero"));
  EXPECT_THAT(broken("INTDIV", INT32_MIN, -1), mentions("does not fit"));
  EXPECT_THAT(broken("LOGICAL_LEFT_SHIFT", 1, 32), mentions("shift"));
}

TEST(TosaReference, StopsALoopThatDoesNotEnd) {
  Graph graph = load_source(kSamples);
  std::erase_if(graph.operators, [](const auto& op) { return op.name != "WHILE_LOOP"; });
  graph.outputs.clear();
  Graph& body = graph.subgraphs.at(graph.operators.at(0).options.integer("second"));
  body.operators.clear();
  body.outputs = body.inputs;
  EXPECT_THAT(refusal_to_run(graph), mentions("WHILE_LOOP", "10,000 turns"));
}

TEST(TosaReference, NamesAnOperatorThatItCannotRun) {
  const Graph right = load_source(kSamples);
  Graph graph = right;
  first_named(graph, "ADD").name = "SIGMOID";
  EXPECT_THAT(refusal_to_run(graph), mentions("SIGMOID", "integer profile"));
  graph = right;
  graph.tensors[first_named(graph, "ADD").outputs[0]].shape = {2};
  EXPECT_THAT(refusal_to_run(graph), mentions("ADD", "declared as [2]"));
  graph = right;
  first_named(graph, "CONV2D").options.lists["stride"] = {0, 1};
  EXPECT_THAT(refusal_to_run(graph), mentions("CONV2D", "stride"));
}

TEST(TosaFile, IsRefusedWhenCutAndSurvivesDamage) {
  const driver::Bytes file = driver::read_file(kSmall);
  const driver::Bytes half(file.data(), file.data() + file.size() / 2);
  EXPECT_THAT(test::refusal_of([&] { driver::tosa::parse(half); }), mentions("cut off or damaged"));
  std::mt19937 random(16);
  int refused = 0;
  for (int trial = 0; trial < 300; ++trial) {
    driver::Bytes damaged = file;
    damaged[random() % damaged.size()] ^= 1U << random() % 8;
    try {
      const Graph graph = driver::tosa::parse(damaged);
      std::vector<Array> inputs;
      for (const int input : graph.inputs) {
        if (graph.tensors[input].bytes() > 1 << 16) throw Error("too large for this test");
        inputs.push_back(Array::zeros(graph.tensors[input].type, graph.tensors[input].shape));
      }
      Interpreter(graph).run(inputs);
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 50);
  EXPECT_LT(refused, 300);
}

}  // namespace
}  // namespace npusim::conformance::tosa_test
