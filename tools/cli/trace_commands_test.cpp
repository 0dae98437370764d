#include "tools/cli/test_support.h"

namespace npusim::test::trace_commands_test {

const std::string kDigits = "traces/recorded/digits-u55-128.trace";

std::string replaced_in(const std::string& path, const std::string& old_text,
                        const std::string& new_text) {
  std::string text = driver::read_text_file(path);
  return text.replace(text.find(old_text), old_text.size(), new_text);
}

TEST(ReplayCommand, RunsWhatRunRecordedInEitherMode) {
  const TemporaryFolder folder;
  ASSERT_EQ(
      npusim_command({"run", golden("mixed/add/u55-128.tflite"), "--record", folder / "a.trace"})
          .code,
      0);
  for (const char* mode : {"fast", "timed"}) {
    const CommandResult result = npusim_command({"replay", folder / "a.trace", "--mode", mode,
                                                 "--sanitize", "--report", folder / "r.json"});
    EXPECT_EQ(result.code, 0) << result.err;
    EXPECT_THAT(result.out, mentions("2 streams", "recorded", "no findings"));
    EXPECT_THAT(driver::read_text_file(folder / "r.json"), mentions("\"matched\": true"));
  }
}

TEST(ReplayCommand, TellsADifferenceAFindingDamageAndAFaultApart) {
  const TemporaryFolder folder;
  ASSERT_EQ(npusim_command({"convert", kDigits, "-o", folder / "a.txt"}).code, 0);
  const std::string other = folder.write(
      "b.txt", replaced_in(folder / "a.txt", "result 0x1b8 conv 0x7", "result 0x1b8 conv 0x6"));
  for (const CommandResult& result :
       {npusim_command({"replay", other}), npusim_command({"diff", kDigits, other})}) {
    EXPECT_EQ(result.code, 1);
    EXPECT_THAT(result.out, mentions("after 1 equal operation", "the conv at 0x1b8"));
  }
  EXPECT_EQ(npusim_command({"diff", kDigits, folder / "a.txt"}).code, 0);
  EXPECT_EQ(
      npusim_command({"replay", "traces/recorded/vela_race-u55-128.trace", "--sanitize"}).code, 1);

  std::vector<std::uint8_t> bytes = driver::read_file(kDigits);
  bytes.resize(5000);
  const std::string cut = folder.write("cut.trace", bytes);
  for (const CommandResult& result :
       {npusim_command({"replay", cut}), npusim_command({"diff", kDigits, cut})}) {
    EXPECT_EQ(result.code, 2);
    EXPECT_THAT(result.err, mentions("cut.trace", "byte 5000"));
  }
  EXPECT_THAT(npusim_command({"replay", golden("digits/u55-128.tflite")}).err,
              mentions("not a trace", "--record"));
  EXPECT_EQ(npusim_command({"replay", other, "--record", other}).code, 2);

  const CommandResult fault = npusim_command(
      {"replay", folder.write("c.txt", replaced_in(folder / "a.txt", "write 0x088", "# "))});
  EXPECT_EQ(fault.code, 3);
  EXPECT_THAT(fault.err, mentions("c.txt", "region 1"));
}

TEST(ReplayCommand, RunsAListingThatWasEdited) {
  const TemporaryFolder folder;
  const std::string listing = folder / "a.txt";
  ASSERT_EQ(npusim_command({"convert", kDigits, "-o", listing, "--to", "listing"}).code, 0);
  EXPECT_THAT(driver::read_text_file(listing),
              mentions("npusim-trace 2", "NPU_OP_CONV", "write QSIZE auto"));
  EXPECT_EQ(npusim_command({"diff", kDigits, listing}).code, 0);
  const std::string model = npusim_command({"disasm", golden("digits/u55-128.tflite")}).out;
  EXPECT_EQ(npusim_command({"disasm", kDigits}).out, model);
  EXPECT_EQ(npusim_command({"disasm", listing}).out, model);

  const auto edited = [&](const std::string& old_text, const std::string& new_text) {
    return npusim_command(
        {"replay", folder.write("b.txt", replaced_in(listing, old_text, new_text))});
  };
  const CommandResult other = edited("IFM_ZERO_POINT 0xff80", "ifm_zero_point -100 // edited");
  EXPECT_EQ(other.code, 1);
  EXPECT_THAT(other.out, mentions("wrote other bytes"));
  // A shorter stream still ends at its STOP, since QSIZE follows.
  EXPECT_THAT(edited("NPU_SET_IFM_BASE3 0", "").out, mentions("did not run"));
  EXPECT_THAT(edited("NPU_OP_CONV", "NPU_OP_CONVOLVE").err, mentions("b.txt: line ", "CONVOLVE"));
  EXPECT_EQ(edited("end_stream", "").code, 2);
}

TEST(ReplayCommand, RunsTheSampleOfVersion2) {
  EXPECT_EQ(npusim_command({"replay", "traces/recorded/listing-v2.txt"}).code, 0);
}

TEST(ReplayCommand, TakesManyTracesAndABudget) {
  const TemporaryFolder folder;
  const std::string cut = folder.write("cut.trace", std::string("npusim-trace 1\n"));
  const CommandResult many = npusim_command({"replay", kDigits, cut, kDigits, "--junit",
                                             folder / "j.xml", "--report", folder / "r.json"});
  EXPECT_EQ(many.code, 1);
  EXPECT_THAT(many.out, mentions("FAILED", "cut.trace", "2 passed, 1 failed"));
  EXPECT_THAT(driver::read_text_file(folder / "j.xml"), mentions("tests=\"3\"", "failures=\"1\""));
  EXPECT_THAT(driver::read_text_file(folder / "r.json"), mentions("\"traces\"", "\"error\""));
  EXPECT_EQ(npusim_command({"replay", kDigits, kDigits}).code, 0);
  EXPECT_EQ(npusim_command({"replay", kDigits, cut, "--html", folder / "p.html"}).code, 2);

  const CommandResult over = npusim_command(
      {"replay", kDigits, "--max-active-cycles", "100", "--html", folder / "p.html"});
  EXPECT_EQ(over.code, 1);
  EXPECT_THAT(over.out, mentions("OVER BUDGET"));
  EXPECT_THAT(driver::read_text_file(folder / "p.html"), mentions("\"conv\""));
  EXPECT_EQ(npusim_command({"replay", kDigits, "--max-active-cycles", "1000000"}).code, 0);
  EXPECT_EQ(npusim_command({"replay", kDigits, "--max-active-cycles", "9", "--mode", "fast"}).code,
            2);
}

TEST(FuzzCommand, ReportsCoverage) {
  const TemporaryFolder folder;
  const CommandResult result =
      npusim_command({"fuzz", "--seed", "3", "--count", "10", "--output-dir", folder.path(),
                      "--report", folder / "r.json"});
  EXPECT_EQ(result.code, 0) << result.out;
  EXPECT_THAT(result.out,
              mentions("commands/conv", "not hit", "10 programs from seed 3: 10 passed"));
  EXPECT_THAT(driver::read_text_file(folder / "r.json"), mentions("\"programs\": 10"));
  EXPECT_EQ(npusim_command({"fuzz", "--count", "1", "--require-coverage"}).code, 1);
  EXPECT_EQ(npusim_command({"fuzz", "--mode", "slow"}).code, 2);
}

}  // namespace npusim::test::trace_commands_test
