#include <fmt/format.h>
#include <npusim/conformance/replay.h>

#include <array>

#include "conformance/bench/bench.h"
#include "conformance/bench/device_choice.h"
#include "conformance/bench/device_options.h"
#include "conformance/report/cycles_line.h"
#include "conformance/report/report.h"
#include "conformance/report/rtl_report.h"
#include "conformance/report/verdict_files.h"
#include "model/base/files.h"

namespace npusim::conformance {
namespace {

ReplayResult replay_and_report(const ReplayOptions& options, FileLedger& ledger) {
  ledger.will_write(options.record);
  plan_device_files(ledger, options.device);
  ReplayResult result = {.trace = options.trace,
                         .config = traces::trace_config(options.trace),
                         .mode = options.device.mode,
                         .sanitized = options.sanitize};
  const DeviceChoice choice(options.device, result.config);
  Bench bench(choice.make(result.config), {.sanitize = options.sanitize,
                                           .record = options.record,
                                           .memory_limit = options.memory_limit});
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
  return result;
}

}  // namespace

ReplayResult replay(const ReplayOptions& options) {
  return with_verdict_files("replay", {options.report},
                            [&](FileLedger& ledger) { return replay_and_report(options, ledger); });
}

bool ReplayResult::passed() const {
  return !compared.difference && findings.empty() && !new_fault && rtl_passed(rtl);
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
  if (sanitized && findings.empty() && !new_fault) text += "sanitizer: no findings\n";
  return rtl ? text + rtl_summary(*rtl) : text;
}

std::string ReplayResult::report_json() const {
  Json report = new_report("replay");
  report.update({{"npu", config.name()},
                 {"mode", to_string(mode)},
                 {"matched", passed()},
                 {"streams", compared.streams},
                 {"operations_compared", compared.operations},
                 {"bytes_compared", compared.bytes_compared},
                 {"registers_compared", compared.registers_compared},
                 {"difference", nullptr},
                 {"fault", nullptr},
                 {"findings", Json::array()}});
  if (compared.cycles) report["cycles"]["active"] = *compared.cycles;
  if (compared.recorded_cycles) report["cycles"]["recorded"] = *compared.recorded_cycles;
  if (const std::optional<traces::Difference>& difference = compared.difference) {
    report["difference"] = {{"event", difference->event},
                            {"stream", difference->stream},
                            {"offset", difference->offset ? Json(*difference->offset) : Json()},
                            {"message", difference->message}};
  }
  if (const std::optional<Fault>& fault = new_fault ? new_fault : compared.fault) {
    report["fault"] = {
        {"offset", fault->offset}, {"message", fault->message()}, {"recorded", !new_fault}};
  }
  for (const Finding& finding : findings) {
    report["findings"].push_back({{"kind", to_string(finding.kind)},
                                  {"stream", finding.stream},
                                  {"offset", finding.offset},
                                  {"message", finding.message()}});
  }
  if (rtl) add_rtl_fields(report, *rtl);
  return json_file_text(report);
}

}  // namespace npusim::conformance
