// Whole programs, from make_programs.py.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <npusim/conformance/run.h>
#include <npusim/conformance/verify.h>

#include <algorithm>
#include <string>
#include <vector>

#include "conformance/check/cases.h"
#include "conformance/report/model_info.h"
#include "conformance/sources/tflite/interpreter.h"
#include "conformance/sources/tflite/micro.h"
#include "driver/formats/control_flow.h"
#include "driver/formats/test_support.h"
#include "model/base/json.h"

namespace npusim::conformance::programs_test {
namespace {

using driver::tflite::Graph;
using test::mentions;
using test::refusal_of;
using testing::ElementsAre;

std::string program(const std::string& path) {
  return "conformance/sources/tflite/programs/" + path;
}

RunOptions samples_of(const std::string& name, const std::string& subfolder = "") {
  RunOptions options;
  options.model = program(name + "/u55-128.tflite");
  options.inputs = numbered_files(program(name + subfolder), "input");
  options.expected = numbered_files(program(name + subfolder), "expected");
  options.keep_state = true;
  options.sanitize = true;
  return options;
}

std::vector<Array> sample_of(const std::vector<std::string>& stacks, std::int64_t sample) {
  std::vector<Array> arrays;
  for (const std::string& path : stacks) {
    Array& array = arrays.emplace_back(driver::read_npy(path));
    const std::int64_t size = std::ssize(array.bytes) / array.shape[0];
    array.shape.erase(array.shape.begin());
    array.bytes = {array.bytes.begin() + sample * size, array.bytes.begin() + (sample + 1) * size};
  }
  return arrays;
}

driver::tflite::Operator& operator_named(Graph& graph, const std::string& name) {
  return *std::ranges::find(graph.operators, name, &driver::tflite::Operator::name);
}

TEST(TfliteProgram, EqualsLiteRtAsSourceAndCompiled) {
  for (const std::string name : {"loop", "branches", "streaming", "signatures", "detector"}) {
    RunOptions options = samples_of(name);
    for (const Mode mode : {Mode::Fast, Mode::Timed}) {
      options.device.mode = mode;
      const RunResult result = run(options);
      EXPECT_TRUE(result.passed() && result.samples == 4) << result.summary();
    }
    const Graph source = driver::tflite::load(program(name + "/model.tflite"));
    Interpreter interpreter(source);
    for (int sample = 0; sample < 4; ++sample) {
      EXPECT_TRUE(interpreter.run(sample_of(options.inputs, sample)) ==
                  sample_of(options.expected, sample))
          << name << " " << sample;
      const Verification verdict = verify({.source = program(name + "/model.tflite"),
                                           .compiled = options.model,
                                           .input_arrays = sample_of(options.inputs, sample)});
      EXPECT_TRUE(verdict.passed()) << name << " " << sample << verdict.summary();
    }
  }
}

TEST(TfliteProgram, StartsEachSampleAfreshUnlessStateIsKept) {
  RunOptions options = samples_of("streaming");
  options.keep_state = false;
  EXPECT_EQ(run(options).mismatched_samples, 3);
}

TEST(TfliteProgram, KeepsVariablesThatVelaMovedIntoTheArena) {
  RunOptions options = samples_of("streaming");
  options.model = program("streaming/u85-128.tflite");
  EXPECT_TRUE(run(options).passed());
  options.keep_state = false;
  EXPECT_EQ(run(options).mismatched_samples, 3);
}

TEST(TfliteProgram, SaysWhenABranchOverwritesItsCallersTensor) {
  const RunResult result = run(samples_of("overwritten"));
  EXPECT_GT(result.mismatched_samples, 0);
  EXPECT_THAT(result.notes, testing::Contains(mentions("overwrite tensor 'conv_2d_0'")));
  for (const std::string name : {"loop", "branches", "streaming"}) {
    EXPECT_THAT(driver::load_model(program(name + "/u55-128.tflite")).notes, testing::IsEmpty());
  }
}

TEST(TfliteProgram, RunsAnInitialiserOnceAndSaysIfItComesLate) {
  Graph graph = driver::tflite::load(program("streaming/model.tflite"));
  const std::vector<std::uint8_t> loud(16, 100);
  for (driver::tflite::Tensor& tensor : graph.subgraphs[1].tensors) {
    if (tensor.is_constant()) tensor.data = loud;
  }
  const RunOptions files = samples_of("streaming");
  Interpreter interpreter(graph);
  for (int round = 0; round < 2; ++round, interpreter.reset()) {
    // Two frames later the initial value has passed through.
    for (int sample = 0; sample < 4; ++sample) {
      EXPECT_EQ(
          interpreter.run(sample_of(files.inputs, sample)) == sample_of(files.expected, sample),
          sample >= 2);
    }
  }
  EXPECT_TRUE(driver::flatten(graph).notes.empty());
  std::rotate(graph.operators.begin(), graph.operators.begin() + 1, graph.operators.begin() + 3);
  EXPECT_THAT(driver::flatten(graph).notes, ElementsAre(mentions("'frames' is read before")));
}

TEST(TfliteProgram, RunsTheSignatureThatIsNamed) {
  RunOptions options = samples_of("signatures", "/classify");
  options.load.method = "classify";
  EXPECT_TRUE(run(options).passed());
  options.load.method = "decode";
  EXPECT_THAT(refusal_of([&] { run(options); }), mentions("'decode'", "'encode', 'classify'"));
}

TEST(TfliteProgram, CountsTheCyclesOfEachRoundAndBoundsLoops) {
  const test::TemporaryFolder folder;
  RunOptions options = samples_of("loop");
  const Array frame = sample_of(options.inputs, 0)[0];
  options.expected.clear();
  const auto cycles = [&](float rounds) {
    options.inputs = {folder.write("x.npy", frame),
                      folder.write("n.npy", Array::from_floats({1}, {&rounds, 1}))};
    return run(options).total->active_cycles;
  };
  const std::uint64_t bare = cycles(0);
  EXPECT_GT(cycles(1), bare);
  EXPECT_EQ(cycles(3) - bare, 3 * (cycles(1) - bare));
  options.loop_limit = 5;
  EXPECT_THAT(refusal_of([&] { cycles(1e30F); }), mentions("loop"));

  const Graph source = driver::tflite::load(program("loop/model.tflite"));
  const float endless = 1e30F;
  EXPECT_THAT(refusal_of([&] {
                Interpreter(source, 5).run({{frame, Array::from_floats({1}, {&endless, 1})}});
              }),
              mentions("loops", "5"));
}

TEST(TfliteProgram, RefusesCallsThatCannotEnd) {
  const Graph sound = driver::tflite::load(program("branches/model.tflite"));
  const auto refusal = [](const Graph& graph) {
    return refusal_of([&] { Interpreter::check(graph); });
  };
  Graph graph = sound;
  operator_named(graph, "IF").options.scalars["else_subgraph_index"] = 7;
  EXPECT_THAT(refusal(graph), mentions("subgraph 7, which does not exist"));
  operator_named(graph, "IF").options.scalars["else_subgraph_index"] = 0;
  EXPECT_THAT(refusal(graph), mentions("subgraph 0 calls itself"));

  graph = sound;
  graph.subgraphs[1].tensors[graph.subgraphs[1].outputs[0]].shape = {3};
  EXPECT_THAT(refusal(graph), mentions("(IF)", "change size"));

  // Each of 30 subgraphs calls the next one twice.
  graph = {.subgraphs = std::vector<Graph>(30)};
  for (int level = 0; level < 29; ++level) {
    Graph& caller = level == 0 ? graph : graph.subgraphs[level];
    caller.operators.assign(
        2, {.code = 129, .name = "CALL_ONCE", .options = {{{"init_subgraph_index", level + 1}}}});
  }
  EXPECT_THAT(refusal(graph), mentions("call each other too often"));
}

TEST(TfliteMicro, InfoListsWhatToRegisterAndTheMemory) {
  const auto info = [](const std::string& name) {
    return parse_json(model_info_json(driver::load_model(program(name + "/u55-128.tflite"))));
  };
  const Json streaming = info("streaming");
  EXPECT_EQ(streaming["firmware_operators"],
            Json({"ASSIGN_VARIABLE", "CALL_ONCE", "READ_VARIABLE", "VAR_HANDLE", "ethos-u"}));
  EXPECT_GE(streaming["ram_bytes"].get<int>(), streaming["arena_bytes"].get<int>() + 16);
  // Four detections have 64 bytes of boxes, 16 of classes and of scores, and a count.
  const Json detector = info("detector");
  EXPECT_EQ(detector["ram_bytes"], detector["arena_bytes"].get<int>() + 64 + 3 * 16);
}

TEST(TfliteMicro, WarnsOfMissingAndDifferentKernels) {
  const auto warning = [](const std::string& name, DataType type, std::int64_t zero_point = 0) {
    const Graph graph{.tensors = {{.type = type, .quantization = {{1}, {zero_point}}}}};
    return micro_warning(graph, {.name = name, .inputs = {0}, .outputs = {0}});
  };
  EXPECT_EQ(warning("CONV_2D", DataType::Int8), "");
  EXPECT_EQ(warning("EXP", DataType::Float32), "");
  EXPECT_EQ(warning("SPACE_TO_BATCH_ND", DataType::Int8), "");
  EXPECT_THAT(warning("GELU", DataType::Int8), mentions("no kernel"));
  EXPECT_THAT(warning("EXP", DataType::Int8), mentions("no kernel for int8"));
  EXPECT_THAT(warning("CONV_2D", DataType::UInt8), mentions("no kernel for uint8"));
  EXPECT_THAT(warning("SPACE_TO_BATCH_ND", DataType::Int8, 5), mentions("differs", "pads"));
}

}  // namespace
}  // namespace npusim::conformance::programs_test
