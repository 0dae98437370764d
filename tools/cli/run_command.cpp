#include "tools/cli/run_command.h"

#include <fmt/format.h>
#include <npusim/driver/files.h>

#include <filesystem>

#include "tools/cli/console.h"
#include "tools/cli/exit_code.h"
#include "tools/report/run_report.h"

namespace npusim::cli {
namespace {

void refuse_overwriting_inputs(const RunOptions& options, const driver::Model& model) {
  std::vector<std::string> read = {options.model, options.debug_db, options.runner.device.system};
  read.insert(read.end(), options.data.inputs.begin(), options.data.inputs.end());
  read.insert(read.end(), options.data.expected.begin(), options.data.expected.end());
  std::vector<std::string> outputs = {options.report, options.html, options.timeline,
                                      options.runner.record, options.runner.device.rtl.waves};
  for (std::size_t i = 0; i < model.outputs.size() && !options.data.output_directory.empty(); ++i) {
    outputs.push_back(output_file(options.data, i));
  }
  for (const std::string& written : outputs) {
    for (const std::string& path : read) {
      std::error_code ignored;
      if (!std::filesystem::equivalent(written, path, ignored)) continue;
      throw Error(fmt::format("{}: this run reads it, so it cannot also be an output", written));
    }
  }
}

DataResult run_with_progress(Runner& runner, const DataOptions& options) {
  ProgressBar bar("inferences");
  return run_data(runner, options,
                  [&](std::int64_t done, std::int64_t total) { bar.update(done, total); });
}

}  // namespace

int run_command(const RunOptions& options) {
  RunnerOptions setup = options.runner;
  if (!setup.device.timed() && (!options.timeline.empty() || options.max_active_cycles)) {
    throw Error("--timeline and --max-active-cycles need cycles, which only --mode timed counts");
  }

  setup.device.timeline = !options.timeline.empty() || !options.html.empty();

  const auto model = std::make_shared<driver::Model>(driver::load_model(options.model));
  refuse_overwriting_inputs(options, *model);
  Runner runner(model, setup);
  // A database that does not fit is refused before the work, not after it.
  if (!options.debug_db.empty())
    make_run_report(runner, {}, options.debug_db, ListedOperations::Costliest);
  DataResult data = run_with_progress(runner, options.data);
  runner.finish();
  const bool lists_all = setup.device.timeline || !options.report.empty();
  RunReport report =
      make_run_report(runner, std::move(data), options.debug_db,
                      lists_all ? ListedOperations::All : ListedOperations::Costliest);
  report.max_active_cycles = options.max_active_cycles;

  for (const std::string& note : runner.model().notes) log_note(note);
  for (const std::string& note : report.data.notes) log_note(note);
  if (setup.device.timed() && setup.device.threads > 1)
    log_note("--threads helps only in --mode fast");
  const bool faulted = report.data.fault && !(report.rtl && report.rtl->mismatch);
  if (!faulted || !report.findings.empty()) print_result(run_summary(report));
  if (setup.sanitize && report.findings.empty() && !faulted)
    print_result("sanitizer: no findings\n");

  if (!options.report.empty()) driver::write_file(options.report, run_report_json(report));
  if (!options.html.empty()) driver::write_file(options.html, profile_html(report));
  if (!options.timeline.empty() && report.total)
    driver::write_file(options.timeline, timeline_json(report));
  if (faulted) {
    log_error(report.fault_message());
    return kExitFault;
  }
  return report.passed() ? kExitMatched : kExitMismatch;
}

}  // namespace npusim::cli
