#include <gtest/gtest.h>
#include <npusim/driver/model.h>

#include "model/base/bytes.h"
#include "model/base/json.h"
#include "tools/cli/test_support.h"

namespace npusim::cli::inspect_commands_test {
namespace {

using test::CommandResult;
using test::golden;
using test::mentions;
using test::npusim_command;

TEST(InfoCommand, ListsWhatTheFirmwareMustProvide) {
  const test::TemporaryFolder folder;
  const driver::Model model = driver::load_model(golden("mixed/transpose/u65-512.tflite"));
  const CommandResult result =
      npusim_command({"info", model.source, "--report", folder / "info.json"});
  EXPECT_EQ(result.code, 0);
  EXPECT_THAT(result.out,
              mentions("ethos-u65-512", "2 command streams", "TRANSPOSE", "zero point",
                       fmt::format("arena: {} bytes", model.arena_bytes()),
                       fmt::format("flash: {} bytes", std::filesystem::file_size(model.source))));
  const Json info = parse_json(driver::read_text_file(folder / "info.json"));
  EXPECT_EQ(info["cpu_operators"],
            parse_json(R"([{"name": "TRANSPOSE", "count": 1, "supported": true}])"));
  EXPECT_EQ(info["inputs"][0]["shape"],
            Json(driver::read_npy(golden("mixed/transpose/input0.npy")).shape));
}

TEST(InfoCommand, ListsFastScratchOnlyIfItIsUsed) {
  EXPECT_THAT(npusim_command({"info", golden("digits/u65-256.tflite")}).out,
              mentions("fast scratch"));
  EXPECT_THAT(npusim_command({"info", golden("lstm/u55-128-legacy.tflite")}).out,
              testing::Not(mentions("fast scratch")));
}

TEST(ListingCommands, AsmOfDisasmGivesBackTheWords) {
  const test::TemporaryFolder folder;
  const driver::Model model = driver::load_model(golden("mixed/transpose/u65-512.tflite"));
  const auto assembled = [&](const std::string& listing) {
    EXPECT_EQ(npusim_command({"asm", folder.write("s.txt", listing), "-o", folder / "s.bin"}).code,
              0);
    return driver::read_text_file(folder / "s.bin");
  };
  const std::string first(as_text(as_byte_span(model.streams[0].words)));
  const std::string second(as_text(as_byte_span(model.streams[1].words)));
  EXPECT_EQ(assembled(npusim_command({"disasm", model.source}).out), first + second);
  const std::string listing = npusim_command({"disasm", model.source, "--stream", "1"}).out;
  EXPECT_EQ(assembled("\xEF\xBB\xBF" + listing), second);
  EXPECT_EQ(npusim_command({"disasm", folder / "s.bin"}).out, listing);
  EXPECT_THAT(npusim_command({"disasm", model.source, "--stream", "2"}).err,
              mentions("no stream 2"));
}

TEST(ListingCommands, AMistakeNamesItsLineAndWritesNothing) {
  const test::TemporaryFolder folder;
  const CommandResult result = npusim_command(
      {"asm", folder.write("s.txt", "NPU_OP_STOP 0xffff\nNPU_OP_JUMP\n"), "-o", folder / "s.bin"});
  EXPECT_EQ(result.code, 2);
  EXPECT_THAT(result.err, mentions("s.txt", "line 2"));
  EXPECT_FALSE(std::filesystem::exists(folder / "s.bin"));
  EXPECT_EQ(npusim_command({"disasm", folder / "s.txt"}).code, 2);
}

TEST(DiffCommand, ComparesTensors) {
  const test::TemporaryFolder folder;
  const std::string scores = golden("digits/expected0.npy");
  Array changed = driver::read_npy(scores);
  EXPECT_EQ(npusim_command({"diff", folder.write("y.bin", changed.bytes), scores}).code, 0);
  changed.bytes[2] ^= 4;
  const CommandResult result = npusim_command({"diff", scores, folder.write("y.npy", changed)});
  EXPECT_EQ(result.code, 1);
  EXPECT_THAT(result.out, mentions("[0, 2]", "by at most 4"));
  EXPECT_EQ(npusim_command({"diff", scores, golden("digits/input0.npy")}).code, 2);
  EXPECT_EQ(npusim_command({"diff", scores, golden("digits/u55-128.tflite")}).code, 2);
}

}  // namespace
}  // namespace npusim::cli::inspect_commands_test
