// No command loses a file, and data sets give the same results on any number of cores.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <string>
#include <vector>

#include "model/base/files.h"
#include "model/base/json.h"
#include "tools/cli/test_support.h"

namespace npusim::test::files_kept_test {

namespace fs = std::filesystem;

const std::string kModel = golden("digits/u55-128.tflite");

TEST(Files, NoInputIsReplacedAndNoOutputNamedTwice) {
  const TemporaryFolder folder;
  for (const char* file : {"input0.npy", "expected0.npy", "u55-128.tflite"}) {
    folder.write(std::string("m/") + file, driver::read_file(golden("digits/") + file));
  }
  const std::string model = folder / "m/u55-128.tflite";
  const std::string ini = folder.write("v.ini", driver::read_file("sim/system/testdata/vela.ini"));
  const std::string old =
      folder.write("set/output0.npy", driver::read_file(folder / "m/expected0.npy"));
  const std::vector<std::pair<std::string, std::vector<std::string>>> cases = {
      {folder / "m/expected0.npy", {"check", folder / "m", "--junit", folder / "m/expected0.npy"}},
      {model, {"info", model, "--report", model}},
      {model, {"disasm", model, "-o", folder / "m/../m/u55-128.tflite"}},
      {ini, {"run", model, "--system", ini + ":Board", "--report", ini}},
      {ini, {"compile", golden("digits/model.tflite"), "--system", ini + ":Board", "-o", ini}},
      {old,
       {"run", model, "-i", folder / "m/input0.npy", "-e", folder / "set", "--output-dir",
        folder / "set"}},
      {ini, {"run", model, "--report", ini, "--html", ini}}};
  for (const auto& [file, arguments] : cases) {
    const std::vector<std::uint8_t> before = driver::read_file(file);
    EXPECT_EQ(npusim_command(arguments).code, 2) << arguments[0] << ' ' << file;
    EXPECT_EQ(driver::read_file(file), before) << arguments[0] << ' ' << file;
  }
}

TEST(Files, KeepTheirModeAndTheirLink) {
  const TemporaryFolder folder;
  fs::permissions(folder.write("real.json", std::string("old")),
                  fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("real.json", folder / "link.json");
  ASSERT_EQ(npusim_command({"info", kModel, "--report", folder / "link.json"}).code, 0);
  EXPECT_TRUE(fs::is_symlink(folder / "link.json"));
  EXPECT_THAT(driver::read_text_file(folder / "real.json"), mentions("arena_bytes"));
  EXPECT_EQ(fs::status(folder / "real.json").permissions(),
            fs::perms::owner_read | fs::perms::owner_write);
}

TEST(Files, ADescriptorIsWrittenWhereItStands) {
  const TemporaryFolder folder;
  const int log = open((folder / "log").c_str(), O_WRONLY | O_CREAT, 0600);
  ASSERT_EQ(write(log, "first ", 6), 6);
  write_whole(fmt::format("/dev/fd/{}", log), "second ");
  ASSERT_EQ(write(log, "third", 5), 5);
  close(log);
  EXPECT_EQ(driver::read_text_file(folder / "log"), "first second third");
}

TEST(DataSets, GiveTheSameOnAnyNumberOfCores) {
  const TemporaryFolder folder;
  Array scores = driver::read_npy(golden("digits/held_out/scores.npy"));
  Array images = driver::read_npy(golden("digits/held_out/images.npy"));
  for (Array* stack : {&scores, &images}) {
    stack->bytes.resize(stack->bytes.size() / stack->shape[0] * 24);
    stack->shape[0] = 24;
  }
  for (const int sample : {3, 17}) scores.bytes[sample * 10] ^= 1;
  for (const char* mode : {"fast", "timed"}) {
    std::vector<Json> reports;
    for (const char* threads : {"1", "3"}) {
      const CommandResult result =
          npusim_command({"run", kModel, "--mode", mode, "--threads", threads, "--sanitize", "-i",
                          folder.write("x.npy", images), "-e", folder.write("y.npy", scores),
                          "--output-dir", folder / threads, "--report", folder / "r.json"});
      EXPECT_EQ(result.code, 1) << result.err;
      reports.push_back(parse_json(driver::read_text_file(folder / "r.json")));
      reports.back().erase("host_seconds");
    }
    EXPECT_EQ(reports[0], reports[1]);
    EXPECT_EQ(reports[1]["mismatched_samples"], 2);
    EXPECT_EQ(reports[1]["values_compared"], 240);
    EXPECT_EQ(driver::read_file(folder / "1/output0.npy"),
              driver::read_file(folder / "3/output0.npy"));
  }
}

TEST(DataSets, ABadSampleAmongWorkersIsNamedAndNothingIsWritten) {
  const TemporaryFolder folder;
  for (int i = 0; i < 9; ++i) {
    folder.write(fmt::format("x/{}.bin", i), std::vector<std::uint8_t>(i == 5 ? 63 : 64));
  }
  const CommandResult result = npusim_command({"run", kModel, "--mode", "fast", "--threads", "2",
                                               "-i", folder / "x", "--output-dir", folder / "out"});
  EXPECT_EQ(result.code, 2);
  EXPECT_THAT(result.err, mentions("5.bin", "63 bytes"));
  EXPECT_FALSE(fs::exists(folder / "out/output0.npy"));
}

}  // namespace npusim::test::files_kept_test
