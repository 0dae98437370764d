#include <gtest/gtest.h>
#include <npusim/driver/model.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "conformance/run/runner.h"
#include "model/base/bytes.h"
#include "model/base/json.h"
#include "tools/cli/test_support.h"

namespace npusim::cli::run_command_test {
namespace {

namespace fs = std::filesystem;
using test::CommandResult;
using test::golden;
using test::mentions;
using test::npusim_command;
using Arguments = std::vector<std::string>;

class RunCommand : public testing::Test {
 protected:
  static CommandResult run(const std::string& model, Arguments arguments) {
    arguments.insert(arguments.begin(), {"run", model});
    return npusim_command(arguments);
  }

  static void expect_refusal(const CommandResult& result,
                             const testing::Matcher<std::string>& message) {
    EXPECT_EQ(result.code, 2) << result.err;
    EXPECT_EQ(result.out, "");
    EXPECT_THAT(result.err, message);
  }

  Json report() const { return parse_json(driver::read_text_file(report_)); }

  // The model with the first occurrence of some bytes replaced.
  std::string patched(const std::string& model, std::string_view from, std::string_view to) const {
    driver::Bytes file = driver::read_file(model);
    std::ranges::copy(to, &file.at(as_text(file).find(from)));
    return folder_.write("patched", file);
  }

  test::TemporaryFolder folder_;
  std::string report_ = folder_ / "report.json";
  std::string digits_ = golden("digits/u55-128.tflite");
  std::string digit_ = golden("digits/input0.npy");
  std::string scores_ = golden("digits/expected0.npy");
  std::string chain_ = golden("problems/conv_chain/u55-128.tflite");
  Array chain_input_ = driver::read_npy(golden("problems/conv_chain/input0.npy"));
  std::string chain_expected_ = golden("problems/conv_chain/expected0.npy");
};

TEST_F(RunCommand, BothModesWriteTheExpectedFile) {
  for (const std::string mode : {"timed", "fast"}) {
    const CommandResult result = run(digits_, {"--input", digit_, "--expect", scores_, "--mode",
                                               mode, "--output-dir", folder_ / mode});
    EXPECT_EQ(result.code, 0);
    EXPECT_EQ(result.err, "");
    EXPECT_THAT(result.out, mentions("ethos-u55-128", "exact"));
    EXPECT_EQ(driver::read_file(folder_ / (mode + "/output0.npy")), driver::read_file(scores_));
  }
}

TEST_F(RunCommand, TheSystemMayComeThroughAPipe) {
  sim::System system = sim::System::default_for({});
  system.name = "my-board";
  const std::string text = system.to_json();
  std::array<int, 2> ends = {};
  ASSERT_EQ(pipe(ends.data()), 0);
  ASSERT_EQ(write(ends[1], text.data(), text.size()), std::ssize(text));
  close(ends[1]);
  const CommandResult result = run(
      digits_, {"-i", digit_, "--system", fmt::format("/dev/fd/{}", ends[0]), "--report", report_});
  close(ends[0]);
  ASSERT_EQ(result.code, 0) << result.err;
  EXPECT_EQ(report()["system"], "my-board");
}

TEST_F(RunCommand, OneFlippedBitIsAMismatch) {
  Array expected = driver::read_npy(scores_);
  expected.bytes[7] ^= 1;
  const CommandResult result =
      run(digits_, {"-i", digit_, "-e", folder_.write("y.npy", expected), "--report", report_});
  EXPECT_EQ(result.code, 1);
  EXPECT_THAT(result.out, mentions("1 of 10", "[0, 7]", "actual - expected", "BUILTIN_REF"));
  EXPECT_EQ(report()["mismatches"][0]["expected"], expected.integer(7));
  EXPECT_EQ(report()["passed"], false);
}

TEST_F(RunCommand, ShowsAHistogramOfOffByOneErrors) {
  Array expected = driver::read_npy(chain_expected_);
  for (int i = 0; i < 5; ++i) expected.set_integer(i, expected.integer(i) ^ 1);
  const auto raised = std::ranges::count_if(std::span(expected.bytes).first(5),
                                            [](int code) { return code % 2 == 1; });
  const CommandResult result = run(
      chain_, {"-i", folder_.write("x.npy", chain_input_), "-e", folder_.write("y.npy", expected)});
  EXPECT_THAT(result.out, testing::ContainsRegex(fmt::format(
                              "{} +{} +#", raised > 0 ? "-1" : "\\+1", raised > 0 ? raised : 5)));
  EXPECT_THAT(result.out, mentions("5 of", "by at most 1"));
}

TEST_F(RunCommand, RandomInputsAreSeededAndAnnounced) {
  const CommandResult first = run(chain_, {});
  EXPECT_THAT(first.err, mentions("random", "seed 1"));
  EXPECT_EQ(run(chain_, {}).out, first.out);
  EXPECT_NE(run(chain_, {"--seed", "2"}).out, first.out);
}

TEST_F(RunCommand, TakesRawSqueezedAndFortranOrderInputs) {
  const Shape shape = chain_input_.shape;
  Array fortran = chain_input_;
  for (std::int64_t i = 0; i < fortran.size(); ++i) {
    const std::int64_t c = i % shape[3], x = i / shape[3] % shape[2], y = i / shape[3] / shape[2];
    fortran.bytes[(c * shape[2] + x) * shape[1] + y] = chain_input_.bytes[i];
  }
  Array squeezed = chain_input_;
  squeezed.shape.erase(squeezed.shape.begin());
  for (const std::string& input :
       {patched(folder_.write("f.npy", fortran), "False", "True "),
        folder_.write("x.bin", chain_input_.bytes), folder_.write("x.txt", squeezed)}) {
    EXPECT_EQ(run(chain_, {"-i", input, "-e", chain_expected_}).code, 0) << input;
  }
}

TEST_F(RunCommand, QuantizesFloatsOnlyWhereTheFileGivesAScale) {
  const std::string folder = golden("formats/gated_residual/");
  const driver::Model model = driver::load_model(folder + "u55-128.tflite");
  const auto& quantization = model.tensors[model.inputs[0]].quantization;
  const Array codes = driver::read_npy(folder + "input0.npy");
  std::vector<float> reals;
  for (const std::int64_t code : codes.integers()) {
    reals.push_back((static_cast<float>(code - quantization.zero_point()) - 0.3F) *
                    quantization.scale());
  }
  const Arguments arguments = {"-i", folder_.write("x.npy", Array::from_floats(codes.shape, reals)),
                               "-e", folder + "expected0.npy"};
  const CommandResult result = run(model.source, arguments);
  EXPECT_EQ(result.code, 0);
  EXPECT_THAT(result.err, mentions("quantized the float32 data"));
  expect_refusal(run(folder + "u55-128.npz", arguments), mentions("float32", "no scale"));
  reals[3] = NAN;
  expect_refusal(
      run(model.source, {"-i", folder_.write("x.npy", Array::from_floats(codes.shape, reals))}),
      mentions("NaN"));
}

TEST_F(RunCommand, RawOutputsAreSignedUnlessToldOtherwise) {
  const std::string model = golden("formats/gated_residual/u55-128.npz");
  const std::string output = folder_ / "output0.npy";
  run(model, {"--output-dir", folder_.path()});
  EXPECT_EQ(driver::read_npy(output).type, DataType::Int8);
  run(model, {"--output-dir", folder_.path(), "--output-type", "uint8"});
  EXPECT_EQ(driver::read_npy(output).type, DataType::UInt8);
  EXPECT_EQ(run(model, {"-e", output}).code, 0);
  expect_refusal(run(model, {"-e", output, "--output-dir", folder_.path()}),
                 mentions("cannot also be an output"));
  expect_refusal(run(model, {"--output-type", "int16"}), mentions("--output-type int16"));
}

TEST_F(RunCommand, NamesWhatIsWrongWithAnInput) {
  const Shape shape = chain_input_.shape;
  const auto refusal = [&](const Array& input) {
    return run(chain_, {"-i", folder_.write("x.npy", input)});
  };
  expect_refusal(refusal(Array::zeros(DataType::UInt8, shape)),
                 mentions("x.npy", "uint8", "is int8"));
  expect_refusal(refusal(Array::zeros(DataType::Int8, {1, shape[3], shape[1], shape[2]})),
                 mentions("NCHW"));
  expect_refusal(refusal(Array::zeros(DataType::Int8, {5})), mentions("[5]", shape_string(shape)));
  expect_refusal(run(chain_, {"-i", folder_.write("x.bin", "abc")}),
                 mentions("3 bytes", std::to_string(chain_input_.size())));
  expect_refusal(run(digits_, {"-i", digit_, "-i", digit_}),
                 mentions("number of --input", "got 2", "needs 1"));
}

TEST_F(RunCommand, NamesBothConfigurationsAndTheFlag) {
  expect_refusal(run(golden("digits/u65-256.tflite"), {"--npu", "U55-128"}),
                 mentions("u65-256.tflite", "is ethos-u55-128", "--npu ethos-u65-256"));
  EXPECT_EQ(run(digits_, {"--npu", "Ethos-U55-128"}).code, 0);
}

TEST_F(RunCommand, GivesTheArenasNeededGivenAndMissingBytes) {
  const std::uint64_t needed = driver::load_model(chain_).arena_bytes();
  expect_refusal(
      run(chain_, {"--arena", std::to_string(needed - 16)}),
      mentions(fmt::format("{} bytes are needed, {} given, 16 missing", needed, needed - 16)));
  EXPECT_EQ(run(chain_, {"--arena", std::to_string(needed)}).code, 0);
  expect_refusal(run(chain_, {"--arena", "5000000000"}), mentions("out of device memory"));
}

TEST_F(RunCommand, NamesAnUnsupportedCpuOperator) {
  auto model =
      std::make_shared<driver::Model>(driver::load_model(golden("mixed/pad/u55-128.tflite")));
  model->graph.operators[1].name = "VendorPostProcess";
  EXPECT_THAT(test::refusal_of([&] { const conformance::Runner runner(model, {}); }),
              mentions(model->source, "VendorPostProcess"));
}

TEST_F(RunCommand, RefusesBadUsage) {
  expect_refusal(npusim_command({}), mentions("run", "check"));
  expect_refusal(npusim_command({"run"}), mentions("MODEL"));
  expect_refusal(run(digits_, {"--frobnicate"}), mentions("--frobnicate"));
  expect_refusal(run(digits_, {"--repeat", "-1"}), mentions("--repeat", "'-1'"));
  expect_refusal(run(digits_, {"--mode", "both"}), mentions("timed or fast"));
  expect_refusal(run(digits_, {"--mode", "fast", "--max-active-cycles", "9"}),
                 mentions("--mode timed"));
  const std::string copy = folder_.write("m.tflite", driver::read_file(digits_));
  expect_refusal(run(copy, {"--report", copy}), mentions("cannot also be an output"));
  EXPECT_EQ(npusim_command({"run", "--help"}).code, 0);
}

TEST_F(RunCommand, AFaultNamesTheFileAndOffsetAndWritesNoOutput) {
  const std::vector<std::uint32_t> words = driver::load_model(digits_).streams[0].words;
  const std::string model = patched(digits_, as_text(as_byte_span(words)), {"\x77\0\0\0", 4});
  for (const std::string mode : {"timed", "fast"}) {
    const CommandResult result = run(model, {"-i", digit_, "--mode", mode, "--output-dir",
                                             folder_ / "out", "--report", report_});
    EXPECT_EQ(result.code, 3);
    EXPECT_THAT(result.err, mentions(model, "stream offset 0"));
    EXPECT_EQ(report()["fault"]["offset"], 0);
    EXPECT_TRUE(fs::is_empty(folder_ / "out"));
    EXPECT_EQ(run(digits_, {"--mode", mode, "--cycle-limit", "10"}).code, 3);
  }
}

TEST_F(RunCommand, EachRepeatStartsFromTheInitialState) {
  const CommandResult result =
      run(golden("lstm/u55-128.tflite"),
          {"-i", golden("lstm/input0.npy"), "-e", golden("lstm/expected0.npy"), "--repeat", "3",
           "--mode", "fast", "--threads", "2", "--report", report_});
  EXPECT_EQ(result.code, 0);
  EXPECT_EQ(report()["host_seconds"].size(), 3);
}

TEST_F(RunCommand, RunsAStackedDataSet) {
  const std::string images = golden("digits/held_out/images.npy");
  Array scores = driver::read_npy(golden("digits/held_out/scores.npy"));
  scores.bytes[10 * 123 + 4] ^= 2;
  const CommandResult result =
      run(digits_, {"--mode", "fast", "-i", images, "-e", folder_.write("y.npy", scores),
                    "--output-dir", folder_.path()});
  EXPECT_EQ(result.code, 1);
  EXPECT_THAT(result.out, mentions("360 samples: MISMATCH in 1", "y.npy[123]"));
  scores.bytes[10 * 123 + 4] ^= 2;
  EXPECT_EQ(driver::read_npy(folder_ / "output0.npy"),
            (Array{DataType::Int8, {360, 10}, scores.bytes}));
  expect_refusal(run(digits_, {"-i", images, "-e", scores_}), mentions("1 sample", "360"));
}

TEST_F(RunCommand, RunsAFolderInNumericOrderAgainstAFortranOrderStack) {
  Array stack = Array::zeros(DataType::Int8, {3, 10});
  const std::array names = {"in/x2.npy", "in/x10.npy", "in/x11.npy"};
  for (int i = 0; i < 3; ++i) {
    folder_.write(names[i],
                  driver::read_file(golden(fmt::format("digits/samples/digit{}.npy", i))));
    const Array scores = driver::read_npy(golden(fmt::format("digits/samples/scores{}.npy", i)));
    for (int j = 0; j < 10; ++j) stack.bytes[3 * j + i] = scores.bytes[j];
  }
  const Arguments arguments = {
      "-i",           folder_ / "in",
      "-e",           patched(folder_.write("y.npy", stack), "False", "True "),
      "--output-dir", folder_ / "out"};
  EXPECT_THAT(run(digits_, arguments).out, mentions("3 samples: all exact"));

  const driver::Bytes before = driver::read_file(folder_ / "out/output0.npy");
  folder_.write(names[2], "damaged");
  expect_refusal(run(digits_, arguments), mentions("x11.npy"));
  EXPECT_EQ(driver::read_file(folder_ / "out/output0.npy"), before);
}

TEST_F(RunCommand, CarriesStateThroughADataSetOnRequest) {
  for (const std::string name :
       {"expected0.npy", "later_runs/second.npy", "later_runs/third.npy"}) {
    const std::string file = fs::path(name).filename();
    folder_.write("in/" + file, driver::read_file(golden("lstm/input0.npy")));
    folder_.write("out/" + file, driver::read_file(golden("lstm/" + name)));
  }
  Arguments arguments = {"--mode", "fast", "-i", folder_ / "in", "-e", folder_ / "out"};
  EXPECT_THAT(run(golden("lstm/u55-128.tflite"), arguments).out, mentions("MISMATCH in 2"));
  arguments.emplace_back("--keep-state");
  EXPECT_EQ(run(golden("lstm/u55-128.tflite"), arguments).code, 0);
}

}  // namespace
}  // namespace npusim::cli::run_command_test
