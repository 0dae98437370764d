#include <npusim/conformance/verify.h>

#include "conformance/report/verdict_files.h"
#include "conformance/tensors/tensor_fit.h"
#include "conformance/verify/delegates.h"
#include "conformance/verify/layers.h"
#include "conformance/verify/stale_layers.h"
#include "driver/formats/formats.h"
#include "driver/formats/region_use.h"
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

// What is compared with the source, and on which inputs.
struct Trial {
  driver::Model model;
  std::vector<Array> inputs;
};

// A delegate takes its own tensors, or what the program makes of the program's.
Trial delegate_trial(const VerifyOptions& options, const driver::tflite::Graph& source,
                     const driver::Model& program, Notes& notes) {
  const int stream = delegate_for_source(source, program, options.delegate);
  Trial trial{with_source_interface(source, driver::stream_alone(program, stream))};
  if (program.streams.size() > 1) notes.push_back(fmt::format("this is delegate {}", stream));
  std::string misfit;
  try {
    trial.inputs = inputs_to_verify(options, trial.model, notes);
    return trial;
  } catch (const Error& error) {
    misfit = error.what();
  }
  std::vector<Array> own;
  try {
    own = inputs_to_verify(options, program, notes);
  } catch (const Error& error) {
    if (misfit == error.what()) throw;
    throw Error(fmt::format("{}. Nor does that fit the delegate alone: {}", error.what(), misfit));
  }
  trial.inputs = inputs_of_delegate(program, stream, own, options.cycle_limit);
  for (std::size_t i = 0; i < trial.inputs.size(); ++i) {
    trial.inputs[i].type = trial.model.tensors[trial.model.inputs[i]].type;
  }
  return trial;
}

Trial trial_of(const VerifyOptions& options, const driver::tflite::Graph& source,
               const driver::Model& program, Notes& notes) {
  if (program.format == driver::ModelFormat::ExecuTorch) {
    return delegate_trial(options, source, program, notes);
  }
  if (options.delegate) throw Error(option("delegate") + " is for ExecuTorch programs");
  Trial trial{with_source_interface(source, program)};
  trial.inputs = inputs_to_verify(options, trial.model, notes);
  return trial;
}

Verification compare_on_new_device(const VerifyOptions& options,
                                   const driver::tflite::Graph& source, const driver::Model& model,
                                   std::span<const Array> inputs) {
  const std::unique_ptr<Device> device = make_fast_device(model.config);
  if (options.on_device) options.on_device(*device);
  return compare_layers(source, model, *device, inputs,
                        {.source_name = options.source,
                         .debug_database = options.debug_db,
                         .dump_folder = options.dump,
                         .cycle_limit = options.cycle_limit});
}

// A layer that Vela is known to miscompile may also write past the arena. With more room it can be
// named. Any other fault stands.
Verification compare_despite_overrun(const VerifyOptions& options,
                                     const driver::tflite::Graph& source, driver::Model model,
                                     std::span<const Array> inputs) {
  try {
    return compare_on_new_device(options, source, model, inputs);
  } catch (const DeviceFault& fault) {
    constexpr std::uint64_t kMostOverrunBytes = 16 << 20;
    std::uint64_t& arena = model.region_bytes[driver::kArenaRegion];
    const std::uint64_t reached = driver::addressed_region_bytes(model)[driver::kArenaRegion];
    if (reached <= arena || reached > arena + kMostOverrunBytes) throw;
    arena = reached;
    Verification result = compare_on_new_device(options, source, model, inputs);
    if (result.passed() || result.mismatches[0].known_difference.empty()) throw;
    result.notes.push_back(
        fmt::format("the arena was enlarged to find this. As it is, there is a {}", fault.what()));
    return result;
  }
}

Verification verify_and_report(const VerifyOptions& options) {
  driver::tflite::Graph source = load_source(options.source);
  const driver::Model program = driver::load_program(options.compiled, options.load);
  source = signature_like(std::move(source), program);
  Notes notes = program.notes;
  auto [model, inputs] = trial_of(options, source, program, notes);
  if (options.inputs.empty() && options.input_arrays.empty()) {
    language_of(source).confine(source, inputs);
  }
  Verification result = compare_despite_overrun(options, source, model, inputs);
  if (!options.dump.empty()) remove_stale_layers(options.dump, result);
  if (model.format == driver::ModelFormat::VelaRaw) {
    notes.emplace_back("the raw format states no types or scales, so those were not compared");
  }
  if (options.seed != VerifyOptions().seed &&
      !(options.inputs.empty() && options.input_arrays.empty())) {
    notes.push_back(fmt::format("{} changes nothing beside {}", option("seed"), option("input")));
  }
  result.input_notes = std::move(notes);
  if (!options.report.empty()) write_whole(options.report, result.report_json());
  return result;
}

}  // namespace

Verification verify(const VerifyOptions& options) {
  return with_verdict_files("verify", {options.report},
                            [&](FileLedger& /*ledger*/) { return verify_and_report(options); });
}

}  // namespace npusim::conformance
