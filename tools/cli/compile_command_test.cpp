#include "tools/cli/test_support.h"

namespace npusim::cli::compile_command_test {

using test::golden;
using test::mentions;
using test::npusim_command;

struct CompileCommand : ::testing::Test {
  test::CommandResult compile(const std::string& model, std::vector<std::string> flags = {}) const {
    flags.insert(flags.begin(), {"compile", model, "-o", output});
    return npusim_command(flags);
  }

  const test::TemporaryFolder folder;
  const std::string output = folder / "net.npz";
  const std::string net = golden("graphs/gated_residual/");
  const std::string source = net + "model.tflite";
};

TEST_F(CompileCommand, WritesAFileThatRunsExactly) {
  for (const char* flag : {"--no-fuse", "--npu=U65-512", "--explain"}) {
    const test::CommandResult compiled = compile(source, {flag, "--dot", folder / "net.dot"});
    ASSERT_EQ(compiled.code, 0) << compiled.err;
    EXPECT_THAT(compiled.out, mentions("net.npz: ethos-u", "arena"));
    const test::CommandResult ran = npusim_command(
        {"run", output, "--sanitize", "-i", net + "input0.npy", "-e", net + "expected0.npy"});
    EXPECT_EQ(ran.code, 0) << ran.out << ran.err;
  }
  EXPECT_THAT(driver::read_text_file(folder / "net.dot"), mentions("digraph", "table"));
}

TEST_F(CompileCommand, ALaterCompileGivesTheTunedFileFromTheLog) {
  const std::string log = folder / "net.tuning.json";
  EXPECT_THAT(compile(source, {"--tune", "--trials", "8"}).out, mentions("cycles", "0 of", log));
  const std::vector<std::uint8_t> tuned = driver::read_file(output);
  EXPECT_THAT(compile(source, {"--tune"}).out, mentions("(0 trials"));
  EXPECT_EQ(compile(source).code, 0);
  EXPECT_NE(driver::read_file(output), tuned);
  EXPECT_EQ(compile(source, {"--tuning-log", log}).code, 0);
  EXPECT_EQ(driver::read_file(output), tuned);
  EXPECT_THAT(compile(source, {"--tuning-log", log, "--system", "no-adapter"}).out,
              mentions("schedules for 0 of"));
}

TEST_F(CompileCommand, ARefusalNamesItsCauseAndLosesNothing) {
  folder.write("net.npz", std::string_view("old"));
  const std::string log = folder.write("log.json", std::string_view("{\"mine\": 1}"));
  const auto refusal = [&](const std::string& model, const std::vector<std::string>& flags = {}) {
    const test::CommandResult result = compile(model, flags);
    EXPECT_EQ(result.code, 2);
    return result.err;
  };
  EXPECT_THAT(refusal(golden("operators/softmax_int8/model.tflite")),
              mentions("softmax_int8", "SOFTMAX", "Vela"));
  EXPECT_THAT(refusal(golden("operators/conv3x3_int16/model.tflite")),
              mentions("CONV_2D", "int16"));
  EXPECT_THAT(refusal(net + "u55-128.tflite"), mentions("compiled already"));
  EXPECT_THAT(refusal(source, {"--tune", "--tuning-log", log}), mentions(log, "not a tuning log"));
  EXPECT_THAT(refusal(source, {"--tuning-log", folder / "absent.json"}), mentions("absent.json"));
  EXPECT_THAT(refusal(source, {"--npu", "u85-64"}), mentions("u85-64"));
  EXPECT_THAT(refusal(source, {"--trials", "3"}), mentions("--tune"));
  EXPECT_THAT(refusal(output), mentions("overwritten"));
  EXPECT_EQ(driver::read_text_file(output), "old");
  EXPECT_EQ(driver::read_text_file(log), "{\"mine\": 1}");
}

}  // namespace npusim::cli::compile_command_test
