#include <fmt/format.h>
#include <npusim/conformance/check.h>
#include <npusim/conformance/mismatch.h>

#include <algorithm>
#include <chrono>

#include "conformance/bench/device_options.h"
#include "conformance/check/checker.h"
#include "conformance/check/processes.h"
#include "conformance/report/junit.h"
#include "conformance/report/report.h"
#include "conformance/report/rtl_report.h"
#include "conformance/report/verdict_files.h"
#include "conformance/tensors/program_form.h"
#include "model/base/errors.h"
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
  const bool needs_one_process = !rtl.waves.empty() || !rtl.export_directory.empty();
  if (needs_one_process && options.timeout_seconds > 0) {
    throw Error(
        fmt::format("{} needs worker processes, and {} and {} need one process for all cases",
                    option("timeout"), option("waves"), option("rtl_export")));
  }
  if (wants_processes && !needs_one_process) {
    return check_in_processes(items, [&](const CheckItem& item) { return checker.check(item); },
                              {options.jobs, options.timeout_seconds, on_result});
  }
  std::vector<CaseResult> results;
  results.reserve(items.size());
  for (const CheckItem& item : items) on_result(results.emplace_back(checker.check(item)));
  checker.finish();
  return results;
}

std::int64_t total_compared(const std::vector<CaseResult>& cases) {
  std::int64_t total = 0;
  for (const CaseResult& result : cases) total += result.values_compared;
  return total;
}

}  // namespace

CheckResult gather_results(const CheckOptions& options, const CaseList& list,
                           std::vector<CaseResult> cases) {
  CheckResult result = {
      .cases = std::move(cases),
      .mode = options.device.mode,
      .excluded = list.excluded,
      .notes = idle_option_notes(options.device, options.memory_mode.has_value())};
  result.notes.insert(result.notes.end(), list.notes.begin(), list.notes.end());
  for (const CaseResult& each : result.cases) {
    for (const std::string& note : each.notes) {
      result.notes.push_back(fmt::format("{}: {}", each.id, note));
    }
  }
  if (result.passed() && rtl_checked_nothing(result.rtl())) {
    result.cases.push_back({.id = "rtl",
                            .message = "not checked: no operation of any case used the RTL units",
                            .is_stray = true});
    if (options.on_case) options.on_case(result.cases.back());
  }
  return result;
}

CheckResult check(const CheckOptions& options) {
  return with_verdict_files("check", {options.report, options.junit}, [&](FileLedger& ledger) {
    plan_device_files(ledger, options.device);
    const auto start = std::chrono::steady_clock::now();
    const Checker checker(options);
    const CaseList list = list_cases(options);
    CheckResult result = gather_results(options, list, check_items(list.items, checker, options));
    result.seconds =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    if (!options.report.empty()) write_whole(options.report, result.report_json());
    if (!options.junit.empty()) write_whole(options.junit, result.junit_xml());
    return result;
  });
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
  for (const bool from_pytorch : {false, true}) {
    const auto needs_hint = [&](const CaseResult& each) {
      return each.values_differ && each.id.ends_with("pte") == from_pytorch;
    };
    if (std::ranges::none_of(cases, needs_hint)) continue;
    text +=
        oracle_hint(from_pytorch ? driver::ModelFormat::ExecuTorch : driver::ModelFormat::Tflite) +
        '\n';
  }
  const auto count = [&](bool CaseResult::*kind) { return std::ranges::count(cases, true, kind); };
  const auto views = count(&CaseResult::is_view_case);
  const auto replays = count(&CaseResult::is_trace);
  const auto strays = count(&CaseResult::is_stray);
  std::string parts = counted(cases.size() - views - replays - strays, "compiled file");
  if (views > 0) parts += ", " + counted(views, "view case");
  if (replays > 0) parts += ", " + counted(replays, "trace");
  if (strays > 0) parts += fmt::format(", {} not checked", grouped(strays));
  if (excluded > 0) parts += fmt::format(", {} excluded", grouped(excluded));
  if (views == 0 || views < std::ssize(cases)) {
    parts += fmt::format("; {} compared", counted(total_compared(cases), "output value"));
  }
  return text + fmt::format("{} passed, {} failed ({}; {} mode{}; {})\n",
                            std::ssize(cases) - failed_cases(), failed_cases(), parts,
                            to_string(mode), mode == Mode::Both ? "s" : "", duration_text(seconds));
}

std::string CheckResult::report_json() const {
  Json report = new_report("check");
  report["passed"] = std::ssize(cases) - failed_cases();
  report["failed"] = failed_cases();
  report["values_compared"] = total_compared(cases);
  report["excluded"] = excluded;
  report["notes"] = notes;
  Json& failures = report["failures"] = Json::array();
  for (const CaseResult& result : cases) {
    if (!result.passed) failures.push_back({{"id", result.id}, {"message", result.message}});
  }
  if (const std::optional<sim::RtlReport> total = rtl()) add_rtl_fields(report, *total);
  return json_file_text(report);
}

std::string CheckResult::junit_xml() const { return junit_suite("npusim check", cases); }

}  // namespace npusim::conformance
