#include <gtest/gtest.h>
#include <npusim/conformance/run.h>

#include <algorithm>
#include <map>

#include "conformance/diff/report_diff.h"
#include "model/base/json.h"
#include "tools/cli/test_support.h"

namespace npusim::cli::run_report_test {
namespace {

using conformance::diff_reports;
using conformance::OperationRow;
using conformance::RunResult;
using test::CommandResult;
using test::golden;
using test::mentions;
using test::npusim_command;

constexpr const char* kHostileName =
    "</script><img src=x onerror=\"document.body.remove()\"><!--'&";

RunResult report_of(const std::string& model, const std::string& mode = "timed",
                    const std::string& debug_db = "") {
  const test::TemporaryFolder folder;
  return conformance::run({.model = golden(model),
                           .device = {.mode = conformance::mode_from_name(mode)},
                           .debug_db = debug_db.empty() ? "" : golden(debug_db),
                           .html = folder.path() + "/profile.html"});
}

Json json_of(const std::string& model, const std::string& mode = "timed") {
  return parse_json(report_of(model, mode).report_json());
}

Json convolution_of(const Json& report) {
  for (const Json& op : report["operations"]) {
    if (op["kind"] == "conv") return op;
  }
  return {};
}

// Every field of `old` is in `now`, with the same type.
void expect_fields_kept(const Json& old, const Json& now, const std::string& path = "") {
  ASSERT_TRUE(old.type() == now.type() || (old.is_number() && now.is_number())) << path;
  if (old.is_array() && !old.empty()) expect_fields_kept(old.back(), now.back(), path + "[]");
  if (!old.is_object() || path.ends_with("stall_cycles")) return;
  for (const auto& field : old.items()) {
    ASSERT_TRUE(now.contains(field.key())) << path << "." << field.key();
    expect_fields_kept(field.value(), now[field.key()], path + "." + field.key());
  }
}

TEST(RunReport, KeepsTheFieldsOfVersion1) {
  const std::string sample = driver::read_text_file("conformance/run/report_v1.json");
  const Json now = json_of("problems/conv_16_channels/u55-128.tflite");
  expect_fields_kept(parse_json(sample), now);
  EXPECT_EQ(diff_reports({"a", sample}, {"b", json_text(now)}).cycles_b,
            now["cycles"]["active"].get<std::uint64_t>());
}

TEST(RunReport, FastModeListsOperationsWithoutCycles) {
  const Json fast = json_of("digits/u55-128.tflite", "fast");
  EXPECT_FALSE(fast.contains("cycles") || fast["operations"][0].contains("start"));
  EXPECT_EQ(fast["operations"].size(), json_of("digits/u55-128.tflite")["operations"].size());
}

TEST(RunReport, StreamsFollowOneAnother) {
  const RunResult report = report_of("mixed/transpose/u55-128.tflite");
  std::array<std::uint64_t, 2> starts = {UINT64_MAX, UINT64_MAX};
  std::array<std::uint64_t, 2> ends = {};
  for (const OperationRow& row : report.operations) {
    starts.at(row.stream) = std::min(starts.at(row.stream), row.profile->start);
    ends.at(row.stream) = std::max(ends.at(row.stream), row.profile->end);
  }
  EXPECT_LE(ends[0], starts[1]);
  EXPECT_LE(ends[1], report.total->active_cycles);
  EXPECT_THAT(report.summary(), mentions("not counted: 1 operator on the CPU"));
}

TEST(RunReport, TheSummaryIsTheSameWithoutAFullList) {
  const std::string model = "graphs/inverted_residuals/u55-128.tflite";
  EXPECT_EQ(npusim_command({"run", golden(model)}).out, report_of(model).summary());
}

TEST(RunReport, ExplainsTheSeventeenthChannel) {
  const Json even = convolution_of(json_of("problems/conv_16_channels/u55-128.tflite"));
  const Json odd = convolution_of(json_of("problems/conv_17_channels/u55-128.tflite"));
  EXPECT_GT(odd["padding_waste"], even["padding_waste"].get<double>() + 0.25);
  EXPECT_LT(odd["mac_use"], even["mac_use"]);
  EXPECT_GT(odd["cycles"], 1.3 * even["cycles"].get<double>());
  EXPECT_TRUE(odd["stall_cause"].is_string());
}

TEST(RunReport, NamesLayersFromTheDebugDatabase) {
  const std::string stem = "problems/conv_chain/u55-128";
  const RunResult report = report_of(stem + ".tflite", "timed", stem + "_debug.xml");
  EXPECT_THAT(report.operations.back().name, mentions("Conv2D", "#4"));
  EXPECT_THAT(report.summary(), mentions("layer", "Conv2D"));
  EXPECT_THROW(report_of("digits/u55-128.tflite", "fast", stem + "_debug.xml"), Error);
}

TEST(RunReport, TheTimelineHasATrackPerUnitWithoutOverlaps) {
  const RunResult report = report_of("digits/u55-128.tflite");
  const Json trace = parse_json(report.timeline_json());
  std::map<int, std::map<double, double>> tracks;
  std::size_t named = 0;
  for (const Json& event : trace["traceEvents"]) {
    named += event["name"] == "thread_name" ? 1 : 0;
    if (event["ph"] == "X")
      tracks[event["tid"].get<int>()][event["ts"].get<double>()] = event["dur"].get<double>();
  }
  EXPECT_EQ(named, kUnitCount);
  EXPECT_GE(tracks.size(), 5);
  for (const auto& [track, slices] : tracks) {
    double end = 0;
    for (const auto& [start, duration] : slices) {
      EXPECT_GE(start + 1e-6, end) << track;
      end = start + duration;
    }
    EXPECT_LE(end,
              static_cast<double>(report.total->active_cycles) / report.total->clock_mhz + 1e-3);
  }
}

TEST(RunReport, ABudgetFailsOnlyPastItsLimit) {
  const std::uint64_t cycles = report_of("digits/u55-128.tflite").total->active_cycles;
  const auto run = [](std::uint64_t budget) {
    return npusim_command(
        {"run", golden("digits/u55-128.tflite"), "--max-active-cycles", std::to_string(budget)});
  };
  EXPECT_EQ(run(cycles).code, 0);
  EXPECT_EQ(run(cycles - 1).code, 1);
  EXPECT_THAT(run(cycles - 1).out, mentions("OVER BUDGET"));
}

TEST(ReportDiff, ShowsTheOperationThatGotSlower) {
  const test::TemporaryFolder folder;
  const std::string cases = golden("problems/dense_two_ways/");
  npusim_command({"run", cases + "u55-128-sram-only.tflite", "--memory-mode", "sram-only",
                  "--report", folder / "a"});
  npusim_command({"run", cases + "u55-128.tflite", "--report", folder / "b"});
  const CommandResult result = npusim_command({"diff", folder / "a", folder / "b"});
  EXPECT_EQ(result.code, 1);
  EXPECT_THAT(result.out,
              mentions("sram-only => shared-sram", "active cycles", "conv", "weight-read"));
  EXPECT_EQ(
      npusim_command({"diff", folder / "a",
                      folder.write("bom", "\xEF\xBB\xBF" + driver::read_text_file(folder / "a"))})
          .code,
      0);
}

TEST(ReportDiff, AnAddedOperationDoesNotShiftTheRest) {
  const Json a = json_of("problems/conv_chain/u55-128.tflite");
  Json b = a;
  b["operations"].insert(b["operations"].begin(),
                         Json{{"kind", "conv"}, {"geometry", "new"}, {"cycles", 77U}});
  EXPECT_THAT(diff_reports({"a", json_text(a)}, {"b", json_text(b)}).text,
              mentions("1 of 6 operations changed", "absent", "+77"));
}

TEST(ReportDiff, NamesWhatItCannotRead) {
  const auto refusal = [](const std::string& json) {
    return test::refusal_of([&] { diff_reports({"a.json", json}, {"b.json", json}); });
  };
  EXPECT_THAT(refusal("{"), mentions("a.json", "not valid JSON"));
  EXPECT_THAT(refusal("{}"), mentions("not a report"));
  EXPECT_THAT(refusal(std::string(100'000, '[')), mentions("nested", "64"));
  EXPECT_THAT(refusal(R"({"format_version": 2, "operations": []})"),
              mentions("format_version is 2"));
  EXPECT_THAT(refusal(R"({"format_version": 1, "operations": [3]})"), mentions("damaged"));
}

std::string hostile_page() {
  RunResult report = report_of("digits/u55-128.tflite");
  report.model = report.operations.back().name = kHostileName;
  report.findings.push_back({.tensor = kHostileName, .problem = kHostileName});
  return report.profile_html();
}

TEST(ProfilePage, HoldsNoMarkupFromNamesAndLoadsNothing) {
  EXPECT_THAT(hostile_page(), testing::Not(testing::AnyOf(mentions("<img"), mentions("http:"),
                                                          mentions("https:"))));
}

// NOLINTBEGIN(bugprone-command-processor): the commands are the test's own
TEST(ProfilePage, AHostileNameStaysTextInChromium) {
  if (std::system("command -v chromium >/dev/null") != 0) GTEST_SKIP() << "needs chromium";
  const test::TemporaryFolder folder;
  const std::string command = fmt::format(
      "chromium --headless --no-sandbox --disable-gpu --disable-background-networking "
      "--user-data-dir='{0}/profile' --dump-dom 'file://{1}' >'{0}/dom' 2>/dev/null",
      folder.path(), folder.write("page.html", hostile_page()));
  ASSERT_EQ(std::system(command.c_str()), 0);
  // NOLINTEND(bugprone-command-processor)
  const std::string dom = driver::read_text_file(folder / "dom");
  const std::string escaped =
      "&lt;/script&gt;&lt;img src=x onerror=\"document.body.remove()\"&gt;&lt;!--'&amp;";
  EXPECT_THAT(dom, mentions(escaped + "</h1>", escaped + "</td>", "<rect", "<circle",
                            "aria-sort=\"descending\""));
}

}  // namespace
}  // namespace npusim::cli::run_report_test
