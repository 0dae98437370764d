#include <fmt/format.h>
#include <npusim/conformance/check.h>
#include <npusim/conformance/mismatch.h>

#include <algorithm>
#include <chrono>

#include "conformance/check/checker.h"
#include "conformance/check/processes.h"
#include "conformance/report/junit.h"
#include "conformance/report/report.h"
#include "conformance/report/rtl_report.h"
#include "model/base/files.h"
#include "model/base/text.h"

namespace npusim::conformance {
namespace {

std::vector<CaseResult> check_items(const std::vector<CheckItem>& items, const Checker& checker,
                                    const CheckOptions& options) {
  std::int64_t done = 0;
  const auto on_result = [&](const CaseResult& result) {
    if (options.on_case) options.on_case(result);
    if (options.progress) options.progress(++done, std::ssize(items));
  };
  const sim::RtlOptions& rtl = options.device.rtl;
  const bool wants_processes = options.jobs > 0 || options.timeout_seconds > 0;
  if (wants_processes && rtl.waves.empty() && rtl.export_directory.empty()) {
    return check_in_processes(items, [&](const CheckItem& item) { return checker.check(item); },
                              {options.jobs, options.timeout_seconds, on_result});
  }
  std::vector<CaseResult> results;
  results.reserve(items.size());
  for (const CheckItem& item : items) on_result(results.emplace_back(checker.check(item)));
  checker.finish();
  return results;
}

}  // namespace

CheckResult check(const CheckOptions& options) {
  const auto start = std::chrono::steady_clock::now();
  const Checker checker(options);
  CheckResult result = {.cases = check_items(items_to_check(options), checker, options),
                        .mode = options.device.mode};
  result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  if (!options.report.empty()) write_whole(options.report, result.report_json());
  if (!options.junit.empty()) write_whole(options.junit, result.junit_xml());
  return result;
}

std::int64_t CheckResult::failed_cases() const {
  return std::ranges::count(cases, false, &CaseResult::passed);
}

std::optional<sim::RtlReport> CheckResult::rtl() const {
  std::optional<sim::RtlReport> total;
  for (const CaseResult& result : cases) add_rtl_report(total, result.rtl);
  return total;
}

std::string CheckResult::summary() const {
  std::string text;
  if (std::optional<sim::RtlReport> total = rtl()) {
    total->mismatch.reset();  // it is in its case's message
    text += rtl_summary(*total);
  }
  if (std::ranges::any_of(cases, &CaseResult::values_differ))
    text += fmt::format("{}\n", kOracleHint);
  const auto views = std::ranges::count(cases, true, &CaseResult::is_view_case);
  return text + fmt::format("{} passed, {} failed ({}{}; {} mode{}; {})\n",
                            std::ssize(cases) - failed_cases(), failed_cases(),
                            counted(cases.size() - views, "compiled file"),
                            views > 0 ? ", " + counted(views, "view case") : "", to_string(mode),
                            mode == Mode::Both ? "s" : "", duration_text(seconds));
}

std::string CheckResult::report_json() const {
  Json report = new_report("check");
  report["passed"] = std::ssize(cases) - failed_cases();
  report["failed"] = failed_cases();
  Json& failures = report["failures"] = Json::array();
  for (const CaseResult& result : cases) {
    if (!result.passed) failures.push_back({{"id", result.id}, {"message", result.message}});
  }
  if (const std::optional<sim::RtlReport> total = rtl()) add_rtl_fields(report, *total);
  return json_file_text(report);
}

std::string CheckResult::junit_xml() const { return junit_suite("npusim check", cases); }

}  // namespace npusim::conformance
