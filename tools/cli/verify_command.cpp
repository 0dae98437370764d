#include "tools/cli/verify_command.h"

#include <fmt/format.h>
#include <npusim/driver/files.h>

#include <filesystem>

#include "conformance/check/tensor_fit.h"
#include "conformance/verify/verify.h"
#include "tools/cli/console.h"
#include "tools/cli/exit_code.h"

namespace npusim::cli {
namespace {

void refuse_report_over_input(const VerifyOptions& options) {
  std::vector<std::string> read = options.inputs;
  read.insert(read.end(), {options.source, options.compiled, options.debug_db});
  for (const std::string& path : read) {
    std::error_code ignored;
    if (!std::filesystem::equivalent(options.report, path, ignored)) continue;
    throw Error(fmt::format("{}: this run reads it, so it cannot also be an output", path));
  }
}

std::vector<Array> inputs_to_verify(const VerifyOptions& options, const driver::Model& model,
                                    conformance::Notes& notes) {
  if (options.inputs.empty()) {
    notes.push_back(fmt::format("no --input, so the inputs are random (seed {})", options.seed));
    return conformance::random_inputs(model, options.seed);
  }
  conformance::check_tensor_count(model, model.inputs, options.inputs.size(), "--input file");
  std::vector<Array> inputs;
  inputs.reserve(options.inputs.size());
  for (std::size_t i = 0; i < options.inputs.size(); ++i) {
    inputs.push_back(
        conformance::load_input(options.inputs[i], model.tensors[model.inputs[i]], notes));
  }
  return inputs;
}

}  // namespace

int verify_command(const VerifyOptions& options) {
  refuse_report_over_input(options);
  const driver::tflite::Graph source = conformance::load_source(options.source);
  const driver::Model model =
      conformance::with_source_interface(source, driver::load_model(options.compiled));
  conformance::Notes notes = model.notes;
  const std::vector<Array> inputs = inputs_to_verify(options, model, notes);
  const std::unique_ptr<Device> device = make_fast_device(model.config);
  conformance::Verification result;
  try {
    result = conformance::verify(source, model, *device, inputs,
                                 {.source_name = options.source,
                                  .debug_database = options.debug_db,
                                  .dump_folder = options.dump,
                                  .cycle_limit = options.cycle_limit});
  } catch (const DeviceFault& fault) {
    log_error(fmt::format("{}: {}", options.compiled, fault.what()));
    return kExitFault;
  }
  for (const std::string& note : notes) log_note(note);
  print_result(result.message());
  if (!options.report.empty()) driver::write_file(options.report, result.report_json());
  return result.matched() ? kExitMatched : kExitMismatch;
}

}  // namespace npusim::cli
