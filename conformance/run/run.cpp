#include <npusim/conformance/run.h>

#include "conformance/run/data_run.h"
#include "conformance/run/run_report.h"
#include "conformance/tensors/program_form.h"
#include "model/base/errors.h"
#include "model/base/files.h"

namespace npusim::conformance {
namespace {

void refuse_overwriting_inputs(const RunOptions& options, const driver::Model& model) {
  std::vector<std::string> read = {options.model, options.debug_db, options.device.system};
  read.insert(read.end(), options.inputs.begin(), options.inputs.end());
  read.insert(read.end(), options.load.external.begin(), options.load.external.end());
  read.insert(read.end(), options.expected.begin(), options.expected.end());
  std::vector<std::string> written = {options.report, options.html, options.timeline,
                                      options.record, options.device.rtl.waves};
  for (std::size_t i = 0; i < model.outputs.size() && !options.output_directory.empty(); ++i) {
    written.push_back(output_file(options, i));
  }
  refuse_overwriting(read, written);
}

}  // namespace

RunResult run(const RunOptions& options) {
  const bool fast = options.device.mode == Mode::Fast;
  if (fast && (!options.timeline.empty() || options.max_active_cycles)) {
    throw Error(fmt::format("{} and {} need cycles, which only {} counts", option("timeline"),
                            option("max_active_cycles"), option("mode", "timed")));
  }
  const SharedModel model = form_for_files(std::make_shared<driver::Model>(driver::load_program(options.model, options.load)), options.inputs, options.expected);
  refuse_overwriting_inputs(options, *model);

  const bool timeline = !options.timeline.empty() || !options.html.empty();
  Runner runner(model, options, timeline);
  RunResult result = run_data(runner, options);
  runner.finish();
  const bool lists_all = options.list_all_operations || timeline || !options.report.empty();
  describe_run(runner, lists_all ? ListedOperations::All : ListedOperations::Costliest, result);
  result.max_active_cycles = options.max_active_cycles;
  if (!fast && options.device.threads > 1) {
    result.notes.push_back(
        fmt::format("{} helps only in {}", option("threads"), option("mode", "fast")));
  }

  if (!options.report.empty()) write_whole(options.report, result.report_json());
  if (!options.html.empty()) write_whole(options.html, result.profile_html());
  if (!options.timeline.empty() && result.total)
    write_whole(options.timeline, result.timeline_json());
  return result;
}

}  // namespace npusim::conformance
