#include <npusim/conformance/verify.h>

#include "conformance/tensors/tensor_fit.h"
#include "conformance/verify/layers.h"
#include "model/base/errors.h"
#include "model/base/files.h"

namespace npusim::conformance {
namespace {

std::vector<Array> inputs_to_verify(const VerifyOptions& options, const driver::Model& model,
                                    Notes& notes) {
  if (!options.input_arrays.empty()) {
    if (!options.inputs.empty()) throw Error("give the inputs as files or as arrays, not as both");
    return fit_inputs(model, options.input_arrays, notes);
  }
  if (options.inputs.empty()) {
    notes.push_back(
        fmt::format("no {}, so the inputs are random (seed {})", option("input"), options.seed));
    return random_inputs(model, options.seed);
  }
  check_tensor_count(model, model.inputs, options.inputs.size(), option("input") + " file");
  std::vector<Array> inputs;
  inputs.reserve(options.inputs.size());
  for (std::size_t i = 0; i < options.inputs.size(); ++i) {
    inputs.push_back(load_input(options.inputs[i], model.tensors[model.inputs[i]], notes));
  }
  return inputs;
}

}  // namespace

Verification verify(const VerifyOptions& options) {
  std::vector<std::string> read = options.inputs;
  read.insert(read.end(), {options.source, options.compiled, options.debug_db});
  refuse_overwriting(read, {&options.report, 1});

  const driver::tflite::Graph source = load_source(options.source);
  const driver::Model model = with_source_interface(source, driver::load_program(options.compiled, options.load));
  Notes notes = model.notes;
  const std::vector<Array> inputs = inputs_to_verify(options, model, notes);
  const std::unique_ptr<Device> device = make_fast_device(model.config);
  if (options.on_device) options.on_device(*device);
  Verification result = compare_layers(source, model, *device, inputs,
                                       {.source_name = options.source,
                                        .debug_database = options.debug_db,
                                        .dump_folder = options.dump,
                                        .cycle_limit = options.cycle_limit});
  result.input_notes = std::move(notes);
  if (!options.report.empty()) write_whole(options.report, result.report_json());
  return result;
}

}  // namespace npusim::conformance
