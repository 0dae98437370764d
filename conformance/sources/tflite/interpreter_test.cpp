#include "conformance/sources/tflite/interpreter.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <npusim/conformance/mismatch.h>
#include <npusim/driver/files.h>

#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <random>

#include "conformance/check/cases.h"
#include "conformance/sources/tflite/host_executor.h"

namespace npusim::conformance::interpreter_test {
namespace {

using driver::tflite::Graph;
using testing::HasSubstr;
using testing::ThrowsMessage;

const std::string kCases = "conformance/golden/cases";

std::vector<Array> read_numbered(const std::string& folder, const std::string& stem) {
  std::vector<Array> arrays;
  for (const std::string& path : numbered_files(folder, stem)) {
    arrays.push_back(driver::read_npy(path));
  }
  return arrays;
}

// NPUSIM_OPERATOR_SAMPLES names a larger file from the same script.
Graph operator_samples() {
  const char* other = std::getenv("NPUSIM_OPERATOR_SAMPLES");
  return driver::tflite::load(
      other != nullptr ? other : "conformance/sources/tflite/operator_samples.tflite");
}

// The graph of one operator, with copies of its tensors.
Graph only_operator(const Graph& graph, std::size_t index) {
  Graph single{.operators = {graph.operators[index]}, .file = graph.file};
  for (std::vector<int>* indices : {&single.operators[0].inputs, &single.operators[0].outputs}) {
    for (int& tensor : *indices) {
      if (tensor == driver::tflite::kAbsentTensor) continue;
      single.tensors.push_back(graph.tensors[tensor]);
      tensor = static_cast<int>(single.tensors.size()) - 1;
    }
  }
  single.outputs = single.operators[0].outputs;
  return single;
}

// The last bits of a real result depend on the maths library.
bool reals_are_close(const Array& expected, const Array& actual) {
  for (std::int64_t i = 0; i < expected.size(); ++i) {
    if (!(std::abs(expected.real(i) - actual.real(i)) <= 1e-6 * (1 + std::abs(expected.real(i))))) {
      return false;
    }
  }
  return true;
}

TEST(Interpreter, EqualsEveryGoldenCase) {
  int cases = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(kCases)) {
    if (entry.path().filename() != "model.tflite") continue;
    const std::string folder = entry.path().parent_path();
    const Graph graph = driver::tflite::load(entry.path());
    const std::vector<Array> outputs = Interpreter(graph).run(read_numbered(folder, "input"));
    const std::vector<Array> expected = read_numbered(folder, "expected");
    ASSERT_EQ(outputs.size(), expected.size()) << folder;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const std::optional<Mismatch> mismatch = compare(expected[i], outputs[i]);
      EXPECT_FALSE(mismatch) << folder << ": " << mismatch->summary();
    }
    ++cases;
  }
  EXPECT_GT(cases, 100);
}

void expect_stored_results(const Graph& graph) {
  std::map<std::string, Array> expected;
  for (const driver::tflite::Tensor& tensor : graph.tensors) {
    if (tensor.name.starts_with("expected ")) expected[tensor.name] = tensor.constant();
  }
  Interpreter interpreter(graph);
  interpreter.run({});
  for (int index = 0; index < std::ssize(graph.operators); ++index) {
    for (const int tensor : graph.operators[index].outputs) {
      const Array& wanted = expected.at("expected " + std::to_string(tensor));
      const Array& actual = *interpreter.value(tensor);
      const std::optional<Mismatch> mismatch = compare(wanted, actual);
      EXPECT_TRUE(!mismatch || (is_float(wanted.type) && reals_are_close(wanted, actual)))
          << operator_label(graph, index) << " to " << to_string(wanted.type) << ": "
          << mismatch->summary();
    }
  }
}

TEST(Interpreter, EqualsLiteRtOnEveryOperatorSample) {
  const Graph graph = operator_samples();
  EXPECT_GT(graph.operators.size(), 250U);
  expect_stored_results(graph);
}

TEST(Interpreter, EqualsTfliteMicroOnTheKernelsThatOnlyItHas) {
  const Graph graph = driver::tflite::load("conformance/sources/tflite/micro_samples.tflite");
  EXPECT_EQ(graph.operators.size(), 8U);
  expect_stored_results(graph);
}

TEST(Interpreter, KeepsLstmStateAsTfliteMicroDoes) {
  const Graph graph = driver::tflite::load(kCases + "/lstm/model.tflite");
  const std::vector<Array> inputs = read_numbered(kCases + "/lstm", "input");
  Interpreter interpreter(graph);
  for (const char* file : {"expected0.npy", "later_runs/second.npy", "later_runs/third.npy"}) {
    EXPECT_EQ(interpreter.run(inputs)[0], driver::read_npy(kCases + "/lstm/" + file)) << file;
  }
}

TEST(Interpreter, RefusesByNameBeforeItRuns) {
  const Graph chain = driver::tflite::load(kCases + "/problems/conv_chain/model.tflite");
  const auto expect_refusal = [](const Graph& graph, const std::string& words) {
    EXPECT_THAT([&] { Interpreter::check(graph); }, ThrowsMessage<Error>(HasSubstr(words)));
  };
  Graph graph = chain;
  graph.operators[2].name = "RFFT2D";
  expect_refusal(graph, "operator 2 (RFFT2D)");

  graph = chain;
  graph.operators[1].code = driver::tflite::kCustomOperator;
  graph.operators[1].name = "ADD";
  expect_refusal(graph, "custom operators");

  graph = chain;
  graph.tensors[graph.operators[3].inputs[1]].unsupported_type = "int4";
  expect_refusal(graph, "is int4");

  graph = chain;
  graph.tensors[graph.inputs[0]].type = DataType::Float32;
  expect_refusal(graph, "quantize the model fully");

  graph = chain;
  graph.tensors[graph.outputs[0]].shape = {1 << 16, 1 << 16};
  expect_refusal(graph, "more than 2^28 elements");

  expect_refusal(driver::tflite::load(kCases + "/problems/conv_chain/u55-128.tflite"),
                 "already compiled");
}

TEST(Interpreter, RefusesOperatorsOutOfOrderAndWrongInputs) {
  Graph graph = driver::tflite::load(kCases + "/problems/conv_chain/model.tflite");
  const std::vector<Array> inputs = read_numbered(kCases + "/problems/conv_chain", "input");
  EXPECT_THROW(Interpreter(graph).run({}), Error);
  EXPECT_THROW(Interpreter(graph).run({{Array::zeros(DataType::Int8, {3})}}), Error);
  std::swap(graph.operators[1], graph.operators[2]);
  EXPECT_THAT([&] { Interpreter(graph).run(inputs); },
              ThrowsMessage<Error>(HasSubstr("is read before anything writes it")));
}

// Changes one thing in a graph of one operator, within what the parser lets through.
class Saboteur {
 public:
  explicit Saboteur(unsigned seed) : random_(seed) {}

  void damage(Graph& graph) {
    driver::tflite::Operator& op = graph.operators[0];
    driver::tflite::Tensor& tensor = graph.tensors[below(graph.tensors.size())];
    switch (below(7)) {
      case 0:
        tensor.shape.resize(below(6), 1);
        return refill(tensor);
      case 1:
        if (!tensor.shape.empty()) tensor.shape[below(tensor.shape.size())] = below(5);
        return refill(tensor);
      case 2:
        tensor.type = static_cast<DataType>(below(10));
        return refill(tensor);
      case 3:
        return refill(tensor);
      case 4:
        tensor.quantization.scales.assign(below(3), kScales[below(std::size(kScales))]);
        tensor.quantization.zero_points.assign(tensor.quantization.scales.size(), odd_number());
        return;
      case 5:
        for (auto& [name, value] : op.options.scalars) value = below(3) == 0 ? odd_number() : value;
        return;
      default:
        op.inputs.resize(below(op.inputs.size() + 2), static_cast<int>(below(2)) - 1);
    }
  }

 private:
  static constexpr float kScales[] = {0, -1, 1e-38F, 1e-9F, 1, 3e4F, 1e38F, NAN, INFINITY};

  std::int64_t below(std::size_t end) { return static_cast<std::int64_t>(random_() % end); }
  int odd_number() {
    constexpr int kNumbers[] = {0, 1, -1, 2, -3, 7, 32767, -32768, 1 << 20, INT32_MAX, INT32_MIN};
    return kNumbers[below(std::size(kNumbers))];
  }

  void refill(driver::tflite::Tensor& tensor) {
    if (!tensor.is_constant()) return;
    Array& values = storage_.emplace_back(Array::zeros(tensor.type, tensor.shape));
    if (!is_float(tensor.type)) {
      for (std::int64_t i = 0; i < values.size(); ++i) values.set_integer(i, odd_number());
    } else {
      for (std::uint8_t& byte : values.bytes) byte = below(256);
    }
    tensor.data = values.bytes;
  }

  std::mt19937 random_;
  std::vector<Array> storage_;
};

TEST(Interpreter, DamagedOperatorsGiveAnErrorOrAResultOfTheDeclaredSize) {
  Graph samples = operator_samples();
  int refused = 0;
  int ran = 0;
  for (unsigned seed = 0; seed < 30 * samples.operators.size(); ++seed) {
    Graph graph = only_operator(samples, seed % samples.operators.size());
    Saboteur saboteur(seed);
    for (unsigned change = 0; change <= seed % 3; ++change) saboteur.damage(graph);
    try {
      const Array result = Interpreter(graph).run({})[0];
      ASSERT_EQ(std::ssize(result.bytes), graph.tensors[graph.outputs[0]].bytes()) << seed;
      ++ran;
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 1000);
  EXPECT_GT(ran, 1000);
}

}  // namespace
}  // namespace npusim::conformance::interpreter_test
