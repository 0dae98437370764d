#include <npusim/conformance/run.h>

#include "conformance/bench/device_options.h"
#include "conformance/report/verdict_files.h"
#include "conformance/run/compiled_system.h"
#include "conformance/run/data_run.h"
#include "conformance/run/run_report.h"
#include "conformance/tensors/program_form.h"
#include "model/base/errors.h"
#include "model/base/files.h"

namespace npusim::conformance {
namespace {

void add_option_notes(const RunOptions& options, RunResult& result) {
  DeviceOptions device = options.device;
  if (result.is_data_set && options.jobs > 1) device.threads = 1;
  for (std::string& note : idle_option_notes(device, options.memory_mode.has_value())) {
    result.notes.push_back(std::move(note));
  }
  const bool names_layers = !options.debug_db.empty() || !options.source.empty();
  if (names_layers && !result.total && options.report.empty() && options.html.empty()) {
    result.notes.push_back(fmt::format("{} names operations only in a profile or a report",
                                       option(options.source.empty() ? "debug_db" : "source")));
  }
  if (!options.timeline.empty() && !result.total) {
    result.notes.push_back(fmt::format("{} was not written, as the run faulted", options.timeline));
  }
}

RunResult run_and_report(const RunOptions& options, FileLedger& ledger) {
  ledger.will_write(options.timeline);
  ledger.will_write(options.record);
  plan_device_files(ledger, options.device);
  ledger.limit_unpacking(options.memory_limit);
  const bool fast = options.device.mode == Mode::Fast;
  if (fast && (!options.timeline.empty() || options.max_active_cycles)) {
    throw Error(fmt::format("{} and {} need cycles, which only {} counts", option("timeline"),
                            option("max_active_cycles"), option("mode", "timed")));
  }
  driver::LoadOptions load = options.load;
  if (!load.npu) load.npu = options.npu;
  const SharedModel model =
      form_for_files(std::make_shared<driver::Model>(driver::load_program(options.model, load)),
                     options.inputs, options.expected, {}, options.exclude);
  for (std::size_t i = 0; i < model->outputs.size() && !options.output_directory.empty(); ++i) {
    ledger.will_write(output_file(options, i));
  }

  const bool timeline = !options.timeline.empty() || !options.html.empty();
  Runner runner(model, options, timeline);
  RunResult result = run_data(runner, options);
  // The trace of an interrupted run would be cut short, and still replay.
  if (!result.fault || result.fault->kind != FaultKind::Interrupted) runner.finish();
  const bool lists_all = options.list_all_operations || timeline || !options.report.empty();
  describe_run(runner, lists_all ? ListedOperations::All : ListedOperations::Costliest, result);
  result.max_active_cycles = options.max_active_cycles;
  add_option_notes(options, result);
  if (!fast && options.device.system.empty() && !model->system_config.empty() &&
      preset_for(*model).empty()) {
    result.notes.push_back(fmt::format(
        "it was compiled for the system {}, but the cycles are those of {}; give the former with "
        "{}",
        model->system_config, result.system, option("system", "vela.ini:" + model->system_config)));
  }

  if (!options.report.empty()) write_whole(options.report, result.report_json());
  if (!options.html.empty()) write_whole(options.html, result.profile_html());
  if (!options.timeline.empty() && result.total)
    write_whole(options.timeline, result.timeline_json());
  return result;
}

}  // namespace

RunResult run(const RunOptions& options) {
  return with_verdict_files("run", {options.report, options.html},
                            [&](FileLedger& ledger) { return run_and_report(options, ledger); });
}

}  // namespace npusim::conformance
