#include <fmt/format.h>
#include <gtest/gtest.h>
#include <npusim/conformance/check.h>
#include <npusim/conformance/host.h>
#include <npusim/conformance/run.h>

#include <cmath>
#include <filesystem>

#include "conformance/tensors/tensor_fit.h"
#include "driver/formats/executorch/test_program.h"
#include "driver/formats/test_support.h"

namespace npusim::conformance::executorch_test {
namespace {

using test::mentions;
using test::ProgramWriter;
using testing::ElementsAre;
constexpr std::int8_t kFloat = ProgramWriter::kFloat;

Array floats(const std::vector<float>& values) {
  return Array::from_floats({std::ssize(values)}, values);
}

struct Program {
  explicit Program(ProgramWriter& writer)
      : model(driver::parse_program(writer.finish(), "m.pte")),
        device(make_fast_device(model.config)),
        session(model, *device, {.host = make_host_executor(), .loop_limit = 50}) {}

  Array run(const Array& input) { return session.run({&input, 1}).at(0); }

  driver::Model model;
  std::unique_ptr<Device> device;
  driver::Session session;
};

TEST(ExecuTorchHost, KeepsAMutableBufferUntilItIsReset) {
  ProgramWriter writer;
  const int x = writer.tensor(kFloat, {2}, 0);
  const int total = writer.tensor(kFloat, {2}, 16);
  const int sum = writer.tensor(kFloat, {2}, 32);
  writer.call("aten::add.out", {x, total, writer.integer(1), sum, sum});
  writer.call("aten::copy_", {total, sum, writer.flag(false), total});
  writer.inputs = {x, writer.integer(3)};
  writer.outputs = {writer.tensor(kFloat, {1}, 36)};  // a view
  Program program(writer);
  EXPECT_EQ(program.model.variables.size(), 1U);
  EXPECT_EQ(program.run(floats({1, 2})), floats({2}));
  EXPECT_EQ(program.run(floats({1, 5})), floats({7}));
  program.session.reset();
  EXPECT_EQ(program.run(floats({1, 5})), floats({5}));
}

TEST(ExecuTorchHost, LoopsWithinABudget) {
  ProgramWriter writer;
  const int x = writer.tensor(kFloat, {1}, 0);
  const int done = writer.tensor(ProgramWriter::kBool, {1}, 16);
  writer.call("aten::mul.Scalar_out", {x, writer.integer(2), x, x});
  writer.call("aten::gt.Scalar_out", {x, writer.real(100), done, done});
  writer.jump_unless(done, 0);
  writer.inputs = {x};
  writer.outputs = {writer.tensor(kFloat, {1})};
  writer.move(x, writer.outputs[0]);
  Program program(writer);
  EXPECT_EQ(program.run(floats({3})), floats({192}));
  EXPECT_THAT(test::refusal_of([&] { program.run(floats({0})); }), mentions("50 turns"));
}

TEST(ExecuTorchHost, RefusesArgumentsThatDoNotFit) {
  const auto refused = [](const std::string& name, const std::vector<std::int64_t>& numbers) {
    ProgramWriter writer;
    std::vector<int> arguments = writer.inputs = {writer.tensor(kFloat, {2})};
    for (const std::int64_t number : numbers) arguments.push_back(writer.integer(number));
    writer.outputs = {writer.tensor(kFloat, {3})};
    arguments.insert(arguments.end(), 2, writer.outputs[0]);
    writer.call(name, arguments);
    return test::refusal_of([&] { Program(writer).run(floats({1, 2})); });
  };
  EXPECT_THAT(refused("aten::neg.out", {}),
              mentions("operator 0 (aten::neg.out)", "declared as [3]"));
  EXPECT_THAT(refused("aten::select_copy.int_out", {0, INT64_MAX}), mentions("outside its input"));
  EXPECT_THAT(refused("aten::select_copy.int_out", {4, 0}), mentions("no axis 4"));
  EXPECT_THAT(refused("aten::index_select.out", {0, 1}), mentions("argument 2 must be a tensor"));
  EXPECT_THAT(refused("mine::op.out", {}), mentions("mine::op.out", "no kernel", "skip"));
}

// Output 0 is a stream's, behind an operator that npusim lacks. Output 1 reuses that one's memory.
std::string write_half_known_program(const test::TemporaryFolder& folder) {
  const driver::Model source =
      driver::load_model(test::golden("formats/gated_residual/u55-128.npz"));
  const Shape& shape = source.tensors[source.inputs[0]].shape;
  ProgramWriter writer;
  const int x = writer.tensor(ProgramWriter::kInt8, shape);
  const int y = writer.tensor(ProgramWriter::kInt8, shape, 0);
  const int z = writer.tensor(ProgramWriter::kInt8, source.tensors[source.outputs[0]].shape);
  const int copy = writer.tensor(ProgramWriter::kInt8, shape, 0);
  writer.call("mine::op.out", {x, y, y});
  for (int i = 0; i < 2; ++i) writer.delegate(source, {y, z});
  writer.call("aten::clone.out", {x, copy, copy});
  writer.inputs = {x};
  writer.outputs = {z, copy};
  return folder.write("m.pte", writer.finish());
}

TEST(ExecuTorchHost, SkipsWhatItLacksAndWithholdsWhatThatSpoils) {
  const test::TemporaryFolder folder;
  RunOptions options{.model = write_half_known_program(folder), .sanitize = true};
  EXPECT_THAT(test::refusal_of([&] { run(options); }), mentions("mine::op.out"));
  options.cpu = driver::CpuMode::Skip;
  const RunResult result = run(options);
  EXPECT_TRUE(result.passed()) << result.summary();
  EXPECT_GT(result.total->active_cycles, 0U);
  EXPECT_THAT(result.unknown_outputs, ElementsAre(0));
  EXPECT_EQ(result.outputs[0].size(), 0);
  EXPECT_GT(result.outputs[1].size(), 0);
  EXPECT_THAT(result.summary(), mentions("skipped on the CPU: mine::op.out", "unknown"));
  options.output_directory = folder / "out";
  EXPECT_THAT(test::refusal_of([&] { run(options); }), mentions("output 0", "cannot be written"));
  EXPECT_FALSE(std::filesystem::exists(folder / "out/output0.npy"));
}

TEST(ExecuTorchHost, ToleratesStepsOfADequantizedOutput) {
  ProgramWriter writer;
  writer.inputs = {writer.tensor(ProgramWriter::kInt8, {2})};
  writer.outputs = {writer.tensor(kFloat, {2})};
  writer.call("quantized_decomposed::dequantize_per_tensor.out",
              {0, writer.real(0.125), writer.integer(0), 1, 1});
  const test::TemporaryFolder folder;
  RunOptions options{
      .model = folder.write("m.pte", writer.finish()),
      .inputs = {folder.write("x.npy", Array::from_integers(DataType::Int8, {2}, Shape{8, 16}))},
      .expected = {folder.write("y.npy", floats({1, 2.25}))},
      .device = {.mode = Mode::Fast}};
  for (const auto& [tolerance, passes] :
       {std::pair(0.0, false), {1, false}, {2, true}, {0.2, false}, {0.3, true}}) {
    options.tolerance = tolerance;
    const RunResult result = run(options);
    EXPECT_EQ(result.passed(), passes) << tolerance;
    EXPECT_EQ(result.tolerated_values, passes ? 1 : 0);
    EXPECT_THAT(result.summary(), mentions(passes ? "not exact" : "TOSA reference model"));
  }
  options.expected.clear();
  EXPECT_THAT(test::refusal_of([&] { run(options); }), mentions("tolerance", "needs"));
}

const std::string kPrograms = "conformance/golden/programs/";

TEST(ExecuTorchHost, AgreesWithPyTorchOnEveryKindOfOperator) {
  const driver::Model model =
      driver::load_program("conformance/sources/executorch/operator_samples.bpte");
  const auto device = make_fast_device(model.config);
  const driver::TestVector& sample = model.test_vectors.at(0);
  const std::vector<Array> outputs =
      driver::Session(model, *device, {.host = make_host_executor()}).run(sample.inputs);
  ASSERT_GT(outputs.size(), 170U);
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    const Array& expected = sample.outputs[k];
    ASSERT_EQ(outputs[k].type, expected.type) << "output " << k;
    ASSERT_EQ(outputs[k].shape, expected.shape) << "output " << k;
    for (std::int64_t i = 0; i < expected.size(); ++i) {
      const double slack = is_float(expected.type) ? 1e-6 * (1 + std::abs(expected.real(i))) : 0;
      ASSERT_NEAR(outputs[k].real(i), expected.real(i), slack)
          << "output " << k << ", element " << i;
    }
  }
}

TEST(GoldenPrograms, Pass) {
  const CheckResult result = check({.paths = {kPrograms}, .device = {.mode = Mode::Fast}});
  EXPECT_TRUE(result.passed()) << result.report_json();
  EXPECT_GE(result.cases.size(), 17U);
}

TEST(GoldenPrograms, CarryStateFromSampleToSample) {
  const std::string folder = kPrograms + "executorch/streaming/";
  RunOptions options{.model = folder + "u55-128.pte",
                     .inputs = {folder + "sequence/frames.npy"},
                     .expected = {folder + "sequence/results.npy"},
                     .keep_state = true};
  EXPECT_TRUE(run(options).passed());
  options.keep_state = false;
  EXPECT_EQ(run(options).mismatched_samples, 3);
}

TEST(GoldenPrograms, RunTheirOwnTestVectorsAndOtherMethods) {
  const RunResult bundled = run({.model = kPrograms + "executorch/bundled/u55-256.bpte"});
  EXPECT_THAT(bundled.summary(), mentions("3 samples: all exact"));
  const std::string folder = kPrograms + "executorch/methods/";
  const RunResult head = run({.model = folder + "u55-128.pte",
                              .inputs = {folder + "head/features.npy"},
                              .expected = {folder + "head/scores.npy"},
                              .load = {.method = "head"}});
  EXPECT_TRUE(head.passed() && head.compared) << head.summary();
}

TEST(GoldenPrograms, RunTheLoneDelegateOnIntegersInTheProgramsOrderAndMemoryMode) {
  const std::string folder = kPrograms + "executorch/crossed_outputs/";
  const driver::Model alone = driver::load_model(folder + "u55-64.pte");
  const test::TemporaryFolder scratch;
  RunOptions options{.model = alone.source};
  for (const bool inputs : {true, false}) {
    for (const int index : inputs ? alone.inputs : alone.outputs) {
      std::vector<std::string>& files = inputs ? options.inputs : options.expected;
      const std::string name = fmt::format("{}{}.npy", inputs ? "input" : "expected", files.size());
      Notes notes;
      files.push_back(scratch.write(name, load_input(folder + name, alone.tensors[index], notes)));
    }
  }
  const RunResult result = run(options);
  EXPECT_TRUE(result.passed()) << result.summary();
  EXPECT_EQ(result.outputs.at(0).type, DataType::Int8);
  EXPECT_EQ(result.memory_mode, MemoryMode::SramOnly);
  options.memory_mode = MemoryMode::SharedSram;
  EXPECT_GT(run(options).total->active_cycles, result.total->active_cycles);
}

}  // namespace
}  // namespace npusim::conformance::executorch_test
