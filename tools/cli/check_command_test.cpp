#include <gtest/gtest.h>
#include <npusim/sim/rtl.h>

#include <pugixml.hpp>

#include "model/base/json.h"
#include "tools/cli/test_support.h"

namespace npusim::cli::check_command_test {
namespace {

namespace fs = std::filesystem;
using test::CommandResult;
using test::golden;
using test::mentions;
using test::npusim_command;

class CheckCommand : public testing::Test {
 protected:
  void add_case(const std::string& name) const {
    for (const char* file : {"input0.npy", "expected0.npy", "model.tflite", "u55-128.tflite"}) {
      folder_.write("cases/" + name + "/" + file, driver::read_file(golden("digits/") + file));
    }
  }

  Json report() const { return parse_json(driver::read_text_file(report_)); }

  test::TemporaryFolder folder_;
  std::string cases_ = folder_ / "cases";
  std::string report_ = folder_ / "report.json";
};

TEST_F(CheckCommand, TheGoldenSuiteIsExactInBothModes) {
  const CommandResult result =
      npusim_command({"check", golden(""), "--mode", "both", "--report", report_});
  EXPECT_EQ(result.code, 0) << result.out;
  int compiled = 0;
  for (const auto& entry : fs::recursive_directory_iterator(golden(""))) {
    const std::string name = entry.path().filename();
    const bool names_npu =
        name.starts_with("u55-") || name.starts_with("u65-") || name.starts_with("u85-");
    compiled += names_npu && !name.ends_with(".xml") ? 1 : 0;
  }
  EXPECT_EQ(report()["passed"], compiled);
}

TEST_F(CheckCommand, ReportsEachKindOfFailureAndGoesOn) {
  const std::string hostile = "b <&\"]]>\x01\xff";
  for (const std::string& name : std::vector<std::string>{"a", hostile, "c", "d", "e"})
    add_case(name);
  std::vector<std::uint8_t> expected = driver::read_file(golden("digits/expected0.npy"));
  expected.back() ^= 1;
  folder_.write("cases/" + hostile + "/expected0.npy", expected);
  fs::resize_file(cases_ + "/c/u55-128.tflite", 100);
  fs::remove(cases_ + "/d/expected0.npy");
  folder_.write("cases/e/main.c", "int main(int n, char* v[]) { return 0; }");

  const CommandResult result = npusim_command(
      {"check", cases_, "--jobs", "2", "--report", report_, "--junit", folder_ / "junit.xml"});
  EXPECT_EQ(result.code, 1);
  EXPECT_THAT(result.out, mentions("2 passed, 3 failed", "BUILTIN_REF", "\\x01\\xff"));
  const Json failures = report()["failures"];
  ASSERT_EQ(failures.size(), 3);
  EXPECT_THAT(failures[0]["message"].get<std::string>(), mentions("1 of 10", "[0, 9]"));
  EXPECT_THAT(failures[1]["message"].get<std::string>(), mentions("cut off"));
  EXPECT_EQ(failures[2]["id"], cases_ + "/d/u55-128.tflite");

  pugi::xml_document junit;
  ASSERT_TRUE(junit.load_file((folder_ / "junit.xml").c_str()));
  EXPECT_EQ(junit.select_nodes("/testsuites/testsuite[@tests=5][@failures=3]/testcase").size(), 5);
  EXPECT_THAT(junit.select_node("//testcase[failure]/@name").attribute().value(),
              mentions("b <&\"]]>\\x01"));
}

TEST_F(CheckCommand, AFaultIsAFailure) {
  add_case("a");
  const CommandResult result =
      npusim_command({"check", cases_ + "/a/u55-128.tflite", "--cycle-limit", "10"});
  EXPECT_EQ(result.code, 1);
  EXPECT_THAT(result.out, mentions("stream offset", "0 passed, 1 failed"));
}

TEST_F(CheckCommand, ShardsDivideTheCases) {
  for (const char* name : {"a", "b", "c", "d", "e"}) {
    add_case(name);
    fs::remove(cases_ + "/" + name + "/input0.npy");
  }
  fs::create_directory_symlink(cases_, cases_ + "/loop");
  std::vector<std::string> seen;
  for (const char* shard : {"1/3", "2/3", "3/3"}) {
    npusim_command({"check", cases_, cases_ + "/a", "--shard", shard, "--report", report_});
    const Json failures = report()["failures"];
    for (const Json& failure : failures)
      seen.push_back(failure["id"].get<std::string>().substr(cases_.size() + 1, 1));
  }
  EXPECT_THAT(seen, testing::UnorderedElementsAre("a", "b", "c", "d", "e"));
  for (const char* shard : {"0/3", "4/3", "1", "a/b"})
    EXPECT_EQ(npusim_command({"check", cases_, "--shard", shard}).code, 2);
}

TEST_F(CheckCommand, FindingNoCaseIsAnError) {
  const CommandResult result = npusim_command({"check", folder_.path()});
  EXPECT_EQ(result.code, 2);
  EXPECT_THAT(result.err, mentions(folder_.path(), "no case found"));
  EXPECT_EQ(npusim_command({"check", golden("digits"), folder_ / "absent"}).code, 2);
}

TEST_F(CheckCommand, SumsTheRtlUnitsOverItsWorkers) {
  if (!sim::Rtl::has_built_in_units()) GTEST_SKIP() << "built without Verilator";
  const auto transactions = [&] {
    EXPECT_EQ(
        npusim_command({"check", cases_, "--rtl", "output", "--jobs", "2", "--report", report_})
            .code,
        0);
    return report()["rtl"]["output"]["transactions"].get<int>();
  };
  add_case("a");
  const int of_one = transactions();
  EXPECT_GT(of_one, 0);
  for (const char* name : {"b", "c"}) add_case(name);
  EXPECT_EQ(transactions(), 3 * of_one);
}

}  // namespace
}  // namespace npusim::cli::check_command_test
