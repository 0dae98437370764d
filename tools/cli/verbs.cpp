#include "tools/cli/verbs.h"

#include <fmt/format.h>

#include "conformance/bench/device_options.h"
#include "conformance/bench/workers.h"
#include "tools/cli/console.h"
#include "tools/cli/exit_code.h"

namespace npusim::cli {
namespace {

conformance::Progress shown_on(ProgressBar& bar) {
  return [&bar](std::int64_t done, std::int64_t total) { bar.update(done, total); };
}

int exit_code_of(bool passed) { return passed ? kExitMatched : kExitMismatch; }

int report_fault(std::string_view message) {
  log_error(message);
  return kExitFault;
}

}  // namespace

int run_command(const conformance::RunOptions& given) {
  ProgressBar bar("inferences");
  conformance::RunOptions options = given;
  options.list_all_operations = false;
  options.progress = shown_on(bar);
  const conformance::RunResult result = conformance::run(options);
  bar.clear();
  for (const std::string& note : result.notes) log_note(note);
  print_result(result.summary());
  return result.faulted() ? report_fault(result.fault_message()) : exit_code_of(result.passed());
}

int check_command(const conformance::CheckOptions& given) {
  ProgressBar bar("cases");
  conformance::CheckOptions options = given;
  const sim::RtlOptions& rtl = options.device.rtl;
  if (options.jobs > 1 && !(rtl.waves.empty() && rtl.export_directory.empty())) {
    log_note("--jobs changes nothing beside --waves or --rtl-export, which need one process");
  }
  if (options.jobs == 0) options.jobs = conformance::usable_cores();
  options.progress = shown_on(bar);
  options.on_case = [&](const conformance::CaseResult& result) {
    if (result.passed) return;
    bar.clear();
    print_result(fmt::format("FAILED {}: {}\n", result.id, result.message));
  };
  const conformance::CheckResult result = conformance::check(options);
  bar.clear();
  for (const std::string& note : result.notes) log_note(note);
  print_result(result.summary());
  return exit_code_of(result.passed());
}

int sweep_command(const conformance::SweepOptions& given) {
  ProgressBar bar("targets");
  conformance::SweepOptions options = given;
  options.progress = shown_on(bar);
  const conformance::SweepResult result = conformance::sweep(options);
  bar.clear();
  for (const std::string& note : result.notes) log_note(note);
  print_result(result.summary());
  return exit_code_of(result.passed());
}

int verify_command(const conformance::VerifyOptions& options) {
  try {
    const conformance::Verification result = conformance::verify(options);
    for (const std::string& note : result.input_notes) log_note(note);
    print_result(result.summary());
    return exit_code_of(result.passed());
  } catch (const DeviceFault& fault) {
    return report_fault(fmt::format("{}: {}", options.compiled, fault.what()));
  }
}

int replay_command(const ReplayCommandOptions& given) {
  conformance::ReplayOptions options = given.replay;
  if (given.traces.size() > 1) {
    const conformance::ReplaySuite suite = conformance::replay_all(given.traces, options);
    for (const conformance::CaseResult& each : suite.cases) {
      for (const std::string& note : each.notes) log_note(fmt::format("{}: {}", each.id, note));
    }
    print_result(suite.summary());
    return exit_code_of(suite.passed());
  }
  options.trace = given.traces.front();
  const conformance::ReplayResult result = conformance::replay(options);
  for (const std::string& note : result.notes) log_note(note);
  print_result(result.summary());
  if (!result.faulted()) return exit_code_of(result.passed());
  return report_fault(fmt::format("{}: {}", options.trace, result.new_fault->message()));
}

int demo_command(const conformance::DemoOptions& options) {
  const conformance::DemoResult result = conformance::demo(options);
  print_result(result.summary());
  if (!options.output_directory.empty()) {
    print_result(fmt::format("Open {}/profile.html to see where the cycles went.\n",
                             options.output_directory));
  }
  return exit_code_of(result.run.passed());
}

int diff_command(const conformance::DiffOptions& options) {
  const conformance::DiffResult result = conformance::diff(options);
  print_result(result.text);
  return exit_code_of(result.equal);
}

int fuzz_command(const FuzzCommandOptions& given) {
  for (const std::string& note : conformance::idle_option_notes(given.fuzz.device)) log_note(note);
  ProgressBar bar("programs");
  conformance::FuzzOptions options = given.fuzz;
  options.progress = shown_on(bar);
  const conformance::FuzzResult result = conformance::fuzz(options);
  bar.clear();
  print_result(result.summary(given.list_every_bin));
  return exit_code_of(result.passed());
}

}  // namespace npusim::cli
