#include <fmt/format.h>
#include <npusim/conformance/profiler.h>
#include <npusim/conformance/replay.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include "conformance/bench/bench.h"
#include "conformance/bench/device_choice.h"
#include "conformance/bench/device_options.h"
#include "conformance/report/cycles_line.h"
#include "conformance/report/junit.h"
#include "conformance/report/report.h"
#include "conformance/report/rtl_report.h"
#include "conformance/report/verdict_files.h"
#include "model/base/errors.h"
#include "model/base/files.h"

namespace npusim::conformance {
namespace {

void check_budget_counts(const ReplayOptions& options) {
  if (options.max_active_cycles && options.device.mode == Mode::Fast) {
    throw Error(fmt::format("{} needs cycles, which only {} counts", option("max_active_cycles"),
                            option("mode", "timed")));
  }
}

Json replay_object(const ReplayResult& result) {
  const traces::ReplayResult& compared = result.compared;
  Json report = new_report("replay");
  report.update({{"npu", result.config.name()},
                 {"mode", to_string(result.mode)},
                 {"matched", result.passed()},
                 {"streams", compared.streams},
                 {"operations_compared", compared.operations},
                 {"bytes_compared", compared.bytes_compared},
                 {"registers_compared", compared.registers_compared},
                 {"difference", nullptr},
                 {"fault", nullptr},
                 {"findings", Json::array()}});
  if (compared.cycles) report["cycles"]["active"] = *compared.cycles;
  if (result.max_active_cycles) report["cycles"]["budget"] = *result.max_active_cycles;
  if (compared.recorded_cycles) report["cycles"]["recorded"] = *compared.recorded_cycles;
  if (const std::optional<traces::Difference>& difference = compared.difference) {
    report["difference"] = {{"event", difference->event},
                            {"stream", difference->stream},
                            {"offset", difference->offset ? Json(*difference->offset) : Json()},
                            {"message", difference->message}};
  }
  if (const std::optional<Fault>& fault = result.new_fault ? result.new_fault : compared.fault) {
    report["fault"] = {
        {"offset", fault->offset}, {"message", fault->message()}, {"recorded", !result.new_fault}};
  }
  for (const Finding& finding : result.findings) {
    report["findings"].push_back({{"kind", to_string(finding.kind)},
                                  {"stream", finding.stream},
                                  {"offset", finding.offset},
                                  {"message", finding.message()}});
  }
  if (result.rtl) add_rtl_fields(report, *result.rtl);
  return report;
}

CaseResult case_of(const ReplayResult& result) {
  CaseResult found = {.id = result.trace, .passed = result.passed()};
  if (result.new_fault) found.message = result.new_fault->message() + '\n';
  if (!found.passed) found.message += result.summary();
  if (found.message.ends_with('\n')) found.message.pop_back();
  found.notes = result.notes;
  return found;
}

ReplayResult replay_and_report(const ReplayOptions& options, FileLedger& ledger) {
  check_budget_counts(options);
  ledger.will_write(options.record);
  plan_device_files(ledger, options.device);
  ReplayResult result = {.trace = options.trace,
                         .config = traces::trace_config(options.trace),
                         .mode = options.device.mode,
                         .sanitized = options.sanitize,
                         .max_active_cycles = options.max_active_cycles};
  const DeviceChoice choice(options.device, result.config, !options.html.empty());
  Bench bench(choice.make(result.config), {.sanitize = options.sanitize,
                                           .record = options.record,
                                           .memory_limit = options.memory_limit});
  std::optional<Profiler> profiler;
  if (!options.html.empty()) profiler.emplace(bench.device(), options.trace);
  try {
    result.compared =
        traces::replay(options.trace, bench.device(), {.cycle_limit = options.cycle_limit});
  } catch (const DeviceFault& fault) {
    result.new_fault = fault.fault();
  }
  result.notes = idle_option_notes(options.device);
  const traces::ReplayResult& compared = result.compared;
  if (!result.new_fault && (!compared.difference || compared.unchecked)) {
    bench.finish();
  } else if (!options.record.empty()) {
    result.notes.push_back(
        fmt::format("{} was not written, since the replay stopped early", options.record));
  }
  if (!compared.difference && compared.streams > 0 && !compared.fault &&
      compared.operations + compared.bytes_compared == 0) {
    result.notes.emplace_back("the trace checks none of the bytes that the NPU wrote");
  }
  choice.close_rtl();
  result.findings = bench.findings();
  result.rtl = choice.rtl_report();
  if (!options.report.empty()) write_whole(options.report, result.report_json());
  if (!options.junit.empty()) {
    write_whole(options.junit, junit_suite("npusim replay", std::vector{case_of(result)}));
  }
  if (profiler) {
    RunResult page = profiler->result();
    if (result.mode == Mode::Timed) page.system = choice.system(result.config).name;
    page.sanitized = result.sanitized;
    page.findings = result.findings;
    page.fault = result.new_fault;
    page.max_active_cycles = options.max_active_cycles;
    page.compared = !compared.unchecked;
    page.mismatched_samples = compared.difference ? 1 : 0;
    write_whole(options.html, page.profile_html());
  }
  return result;
}

ReplaySuite replay_each(const std::vector<std::string>& traces, const ReplayOptions& options,
                        FileLedger& ledger) {
  check_budget_counts(options);
  if (traces.empty() || !options.trace.empty())
    throw Error("give the traces as one list that is not empty");
  const sim::RtlOptions& rtl = options.device.rtl;
  for (const auto& [keyword, path] :
       {std::pair("record", options.record), std::pair("html", options.html),
        std::pair("waves", std::string(rtl.waves)),
        std::pair("rtl_export", std::string(rtl.export_directory))}) {
    if (!path.empty()) throw Error(fmt::format("{} is for one trace at a time", option(keyword)));
  }
  for (const std::string& trace : traces) note_input(trace);
  ReplaySuite suite;
  ReplayOptions one = options;
  one.report.clear();
  one.junit.clear();
  for (const std::string& trace : traces) {
    one.trace = trace;
    const auto start = std::chrono::steady_clock::now();
    try {
      suite.cases.push_back(case_of(suite.replays.emplace_back(replay_and_report(one, ledger))));
    } catch (const Error& error) {
      suite.cases.push_back({.id = trace, .message = error.what()});
    }
    suite.cases.back().seconds =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  if (!options.report.empty()) write_whole(options.report, suite.report_json());
  if (!options.junit.empty()) write_whole(options.junit, junit_suite("npusim replay", suite.cases));
  return suite;
}

}  // namespace

ReplayResult replay(const ReplayOptions& options) {
  return with_verdict_files("replay", {options.report, options.html, options.junit},
                            [&](FileLedger& ledger) { return replay_and_report(options, ledger); });
}

ReplaySuite replay_all(const std::vector<std::string>& traces, const ReplayOptions& options) {
  return with_verdict_files("replay", {options.report, options.junit}, [&](FileLedger& ledger) {
    return replay_each(traces, options, ledger);
  });
}

bool ReplaySuite::passed() const { return std::ranges::all_of(cases, &CaseResult::passed); }

std::string ReplaySuite::summary() const {
  std::string text;
  for (const CaseResult& each : cases) {
    if (!each.passed) text += fmt::format("FAILED {}: {}\n", each.id, each.message);
  }
  std::uint64_t operations = 0;
  std::uint64_t bytes = 0;
  for (const ReplayResult& each : replays) {
    operations += each.compared.operations;
    bytes += each.compared.bytes_compared;
  }
  const auto failed = std::ranges::count(cases, false, &CaseResult::passed);
  return text + fmt::format("{} passed, {} failed ({} and {} compared)\n",
                            std::ssize(cases) - failed, failed, counted(operations, "operation"),
                            counted(bytes, "byte"));
}

std::string ReplaySuite::report_json() const {
  Json report = new_report("replay");
  report["matched"] = passed();
  Json& traces = report["traces"] = Json::array();
  auto replayed = replays.begin();
  for (const CaseResult& each : cases) {
    const bool was_read = replayed != replays.end() && replayed->trace == each.id;
    Json& entry = traces.emplace_back(was_read ? replay_object(*replayed++)
                                               : Json{{"matched", false}, {"error", each.message}});
    entry["trace"] = each.id;
  }
  return json_file_text(report);
}

bool ReplayResult::over_budget() const {
  return max_active_cycles && compared.cycles.value_or(0) > *max_active_cycles;
}

bool ReplayResult::passed() const {
  return !over_budget() && !compared.difference && findings.empty() && !new_fault &&
         rtl_passed(rtl);
}

std::string ReplayResult::summary() const {
  std::string text;
  if (compared.unchecked) {
    text = fmt::format("NOT CHECKED: {}\n", compared.difference->message);
  } else if (compared.difference) {
    text =
        fmt::format("{} differs after {}: {}\n", trace,
                    counted(compared.operations, "equal operation"), compared.difference->message);
  } else if (!new_fault) {
    text = fmt::format("{} replays on {} in {} mode: {}, {} and {} read back match\n", trace,
                       config.name(), to_string(mode), counted(compared.streams, "stream"),
                       counted(compared.operations, "operation"),
                       counted(compared.bytes_compared, "byte"));
    if (compared.fault)
      text += fmt::format("as recorded, the device faults: {}\n", compared.fault->message());
    if (compared.cut_short)
      text += "the recorded run was stopped in mid-stream, so the replay ends there\n";
    text += cycles_line(compared.recorded_cycles, "recorded", compared.cycles, "now");
  }
  for (const Finding& finding : findings) {
    text += fmt::format("stream {}: {}\n", finding.stream, finding.message());
  }
  if (over_budget()) {
    text += fmt::format("OVER BUDGET: {} active cycles are more than the {} of {}\n",
                        *compared.cycles, *max_active_cycles, option("max_active_cycles"));
  }
  if (sanitized && findings.empty() && !new_fault) text += "sanitizer: no findings\n";
  return rtl ? text + rtl_summary(*rtl) : text;
}

std::string ReplayResult::report_json() const { return json_file_text(replay_object(*this)); }

}  // namespace npusim::conformance
