#include "tools/cli/trace_commands.h"

#include <fmt/format.h>
#include <npusim/driver/files.h>
#include <npusim/model/sanitizer.h>
#include <npusim/traces/recorder.h>
#include <npusim/traces/replay.h>

#include <filesystem>

#include "tools/cli/console.h"
#include "tools/cli/exit_code.h"
#include "tools/report/json.h"
#include "tools/report/text.h"

namespace npusim::cli {
namespace {

struct Replayed {
  NpuConfig config;
  traces::ReplayResult result;
  std::vector<Finding> findings;
  std::optional<Fault> new_fault;  // one that the trace does not have
  std::optional<sim::RtlReport> rtl;

  bool rtl_differs() const { return rtl && rtl->mismatch; }
  bool passed() const {
    return !result.difference && findings.empty() && !new_fault && !rtl_differs();
  }
};

void refuse_overwriting_trace(const std::string& trace, const std::string& written) {
  std::error_code ignored;
  if (!std::filesystem::equivalent(trace, written, ignored)) return;
  throw Error(fmt::format("{}: this command reads it, so it cannot also be an output", written));
}

Replayed replay_trace(const ReplayOptions& options) {
  const DeviceChoice choice(options.device);
  Replayed replayed = {traces::trace_config(options.trace)};
  const std::unique_ptr<Device> device = choice.make(replayed.config);
  device->memory().set_limit(options.memory_limit);
  std::optional<Sanitizer> sanitizer;
  std::optional<traces::Recorder> recorder;
  if (options.sanitize) sanitizer.emplace(*device);
  if (!options.record.empty()) recorder.emplace(*device, options.record);
  try {
    replayed.result = traces::replay(options.trace, *device, {.cycle_limit = options.cycle_limit});
  } catch (const DeviceFault& fault) {
    replayed.new_fault = fault.fault();
  }
  if (recorder) recorder->finish();
  if (sanitizer) replayed.findings = sanitizer->take_findings();
  if (choice.rtl()) {
    choice.rtl()->close();
    replayed.rtl = choice.rtl()->report();
  }
  return replayed;
}

std::string cycles_line(std::optional<std::uint64_t> before, std::string_view before_name,
                        std::optional<std::uint64_t> after, std::string_view after_name) {
  std::vector<std::string> parts;
  if (before) parts.push_back(fmt::format("{} {}", grouped(*before), before_name));
  if (after) parts.push_back(fmt::format("{} {}", grouped(*after), after_name));
  if (parts.empty()) return {};
  const bool changed = before && after && *before != *after && *before != 0;
  return fmt::format(
      "active cycles: {}{}\n", fmt::join(parts, ", "),
      changed
          ? fmt::format(" ({:+.1f}%)",
                        100.0 * static_cast<double>(*after) / static_cast<double>(*before) - 100)
          : "");
}

std::string replay_summary(const Replayed& replayed, const ReplayOptions& options) {
  const traces::ReplayResult& result = replayed.result;
  std::string text;
  if (result.difference) {
    text = fmt::format("{} differs after {}: {}\n", options.trace,
                       counted(result.operations, "equal operation"), result.difference->message);
  } else if (!replayed.new_fault) {
    text = fmt::format("{} replays on {} in {} mode: {}, {} and {} read back match\n",
                       options.trace, replayed.config.name(), options.device.mode,
                       counted(result.streams, "stream"), counted(result.operations, "operation"),
                       counted(result.bytes_compared, "byte"));
    if (result.fault)
      text += fmt::format("as recorded, the device faults: {}\n", result.fault->message());
    if (result.cut_short)
      text += "the recorded run was stopped in mid-stream, so the replay ends there\n";
    text += cycles_line(result.recorded_cycles, "recorded", result.cycles, "now");
  }
  for (const Finding& finding : replayed.findings) {
    text += fmt::format("stream {}: {}\n", finding.stream, finding.message());
  }
  if (options.sanitize && replayed.findings.empty() && !replayed.new_fault)
    text += "sanitizer: no findings\n";
  return replayed.rtl ? text + rtl_summary(*replayed.rtl) : text;
}

std::string replay_report(const Replayed& replayed, const ReplayOptions& options) {
  const traces::ReplayResult& result = replayed.result;
  Json report = {{"format_version", 1},
                 {"command", "replay"},
                 {"npu", replayed.config.name()},
                 {"mode", options.device.mode},
                 {"matched", replayed.passed()},
                 {"streams", result.streams},
                 {"operations_compared", result.operations},
                 {"bytes_compared", result.bytes_compared},
                 {"difference", nullptr},
                 {"fault", nullptr},
                 {"findings", Json::array()}};
  if (result.cycles) report["cycles"]["active"] = *result.cycles;
  if (result.recorded_cycles) report["cycles"]["recorded"] = *result.recorded_cycles;
  if (const std::optional<traces::Difference>& difference = result.difference) {
    report["difference"] = {{"event", difference->event},
                            {"stream", difference->stream},
                            {"offset", difference->offset ? Json(*difference->offset) : Json()},
                            {"message", difference->message}};
  }
  if (const std::optional<Fault>& fault = replayed.new_fault ? replayed.new_fault : result.fault) {
    report["fault"] = {{"offset", fault->offset},
                       {"message", fault->message()},
                       {"recorded", !replayed.new_fault}};
  }
  for (const Finding& finding : replayed.findings) {
    report["findings"].push_back({{"kind", to_string(finding.kind)},
                                  {"stream", finding.stream},
                                  {"offset", finding.offset},
                                  {"message", finding.message()}});
  }
  if (replayed.rtl) add_rtl_fields(report, *replayed.rtl);
  return json_text(report);
}

}  // namespace

int replay_command(const ReplayOptions& options) {
  for (const std::string& written : {options.record, options.report, options.device.rtl.waves}) {
    refuse_overwriting_trace(options.trace, written);
  }
  const Replayed replayed = replay_trace(options);
  print_result(replay_summary(replayed, options));
  if (!options.report.empty()) driver::write_file(options.report, replay_report(replayed, options));
  if (replayed.new_fault && !replayed.rtl_differs()) {
    log_error(fmt::format("{}: {}", options.trace, replayed.new_fault->message()));
    return kExitFault;
  }
  return replayed.passed() ? kExitMatched : kExitMismatch;
}

int convert_command(const ConvertOptions& options) {
  if (!options.form.empty() && options.form != "text" && options.form != "binary") {
    throw Error(fmt::format("unknown form '{}'; use text or binary", options.form));
  }
  refuse_overwriting_trace(options.trace, options.output);
  const bool binary =
      options.form.empty() ? options.output.ends_with(".trace") : options.form == "binary";
  traces::convert(options.trace, options.output,
                  binary ? traces::TraceForm::Binary : traces::TraceForm::Text);
  print_result(binary ? fmt::format("wrote the binary trace {}\n", options.output)
                      : fmt::format("wrote the text trace {0}, with its images in {0}.images\n",
                                    options.output));
  return kExitMatched;
}

int diff_traces(const std::string& a, const std::string& b) {
  const traces::TraceDiff diff = traces::diff(a, b);
  std::string text = fmt::format("A: {}\nB: {}\n", a, b);
  if (diff.input_difference) {
    text += fmt::format("the hosts give different input: {}\n", diff.input_difference->message);
  }
  if (diff.difference) {
    text += fmt::format("the results differ after {}: {}\n",
                        counted(diff.operations, "equal operation"), diff.difference->message);
  } else {
    text += fmt::format("the {} are equal: {}\n", diff.equal() ? "traces" : "results",
                        counted(diff.operations, "operation"));
  }
  print_result(text + cycles_line(diff.cycles_a, "in A", diff.cycles_b, "in B"));
  return diff.equal() ? kExitMatched : kExitMismatch;
}

}  // namespace npusim::cli
