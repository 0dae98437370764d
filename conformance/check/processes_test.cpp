#include "conformance/check/processes.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>

#include "driver/formats/test_support.h"

namespace npusim::conformance::processes_test {
namespace {

using test::mentions;

CaseResult act_out(const CheckItem& item) {
  if (item.id == "crash") raise(SIGKILL);
  if (item.id == "exit") _exit(7);
  if (item.id == "hang") pause();
  if (item.id == "long") return {item.id, false, std::string(1 << 20, 'x')};
  return {item.id, true};
}

TEST(ProcessPool, ACaseThatDiesFailsAlone) {
  const std::vector<CheckItem> items = {{"a"}, {"crash"}, {"exit"}, {"long"}, {"b"}, {"crash"}};
  for (const int jobs : {1, 3, 16}) {
    int seen = 0;
    const auto results =
        check_in_processes(items, act_out, {jobs, 0, [&](const CaseResult&) { ++seen; }});
    EXPECT_EQ(seen, 6);
    EXPECT_TRUE(results[0].passed && results[4].passed);
    EXPECT_FALSE(results[1].passed || results[2].passed || results[3].passed || results[5].passed);
    EXPECT_THAT(results[1].message, mentions("signal 9"));
    EXPECT_THAT(results[2].message, mentions("exit code 7"));
    EXPECT_EQ(results[3].message.size(), 1 << 20);
    EXPECT_EQ(results[5].id, "crash");
  }
}

TEST(ProcessPool, EndsACaseThatHangs) {
  const std::vector<CheckItem> items = {{"hang"}, {"a"}};
  const auto results = check_in_processes(items, act_out, {.timeout_seconds = 1});
  EXPECT_THAT(results[0].message, mentions("timeout"));
  EXPECT_TRUE(results[1].passed);
}

}  // namespace
}  // namespace npusim::conformance::processes_test
