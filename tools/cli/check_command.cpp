#include "tools/cli/check_command.h"

#include <fmt/format.h>
#include <npusim/driver/files.h>

#include <algorithm>
#include <thread>

#include "conformance/check/check_report.h"
#include "conformance/check/worker_pool.h"
#include "conformance/diff/mismatch.h"
#include "tools/cli/console.h"
#include "tools/cli/exit_code.h"
#include "tools/report/json.h"
#include "tools/report/text.h"
#include "tools/run/check_setup.h"
#include "tools/run/rtl_check.h"

namespace npusim::cli {
namespace {

using conformance::CheckItem;
using conformance::CheckResult;

std::vector<CheckResult> check_all(const std::vector<CheckItem>& items,
                                   const conformance::CheckSetup& setup,
                                   const CheckOptions& options) {
  ProgressBar bar("cases");
  std::int64_t done = 0;
  const auto check = [&](const CheckItem& item) {
    return setup.devices.back().rtl ? check_case_with_rtl(item, setup)
                                    : conformance::check_case(item, setup);
  };
  const auto on_result = [&](const CheckResult& result) {
    if (!result.passed) {
      bar.clear();
      print_result(fmt::format("FAILED {}: {}\n", result.id, result.message));
    }
    bar.update(++done, std::ssize(items));
  };
  // One process must write all of a waveform or an export.
  if (!options.device.rtl.waves.empty() || !options.device.rtl.export_directory.empty()) {
    std::vector<CheckResult> results;
    results.reserve(items.size());
    for (const CheckItem& item : items) on_result(results.emplace_back(check(item)));
    setup.devices.back().rtl->close();
    return results;
  }
  const int jobs =
      options.jobs > 0 ? options.jobs : static_cast<int>(std::thread::hardware_concurrency());
  return conformance::check_in_processes(items, check, {jobs, options.timeout_seconds, on_result});
}

}  // namespace

int check_command(const CheckOptions& options) {
  const auto start = std::chrono::steady_clock::now();
  conformance::CheckSetup setup{.devices = check_devices(options.device),
                                .cycle_limit = options.cycle_limit};
  if (!options.memory_mode.empty()) setup.memory_mode = memory_mode_from_name(options.memory_mode);
  const std::vector<CheckItem> items =
      conformance::select_shard(conformance::find_cases(options.paths), options.shard);
  const std::vector<CheckResult> results = check_all(items, setup, options);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

  Json report = parse_json(conformance::check_report_json(results));
  if (setup.devices.back().rtl) {
    sim::RtlReport rtl = total_rtl_report(results);
    add_rtl_fields(report, rtl);
    rtl.mismatch.reset();  // its case has printed it
    print_result(rtl_summary(rtl));
  }
  const auto failed = std::ranges::count(results, false, &CheckResult::passed);
  const auto views =
      std::ranges::count_if(items, [](const CheckItem& item) { return !item.view_case.empty(); });
  const auto mismatched = [](const CheckResult& result) {
    return result.message.find(" values differ") != std::string::npos;
  };
  if (std::ranges::any_of(results, mismatched))
    print_result(fmt::format("{}\n", conformance::kOracleHint));
  print_result(
      fmt::format("{} passed, {} failed ({}{}; {}; {})\n", std::ssize(results) - failed, failed,
                  counted(items.size() - views, "compiled file"),
                  views > 0 ? ", " + counted(views, "view case") : "",
                  options.device.mode == "both" ? "both modes" : options.device.mode + " mode",
                  duration_text(elapsed.count())));
  if (!options.report.empty()) driver::write_file(options.report, json_text(report));
  if (!options.junit.empty()) driver::write_file(options.junit, conformance::junit_xml(results));
  return failed == 0 ? kExitMatched : kExitMismatch;
}

}  // namespace npusim::cli
