#include "conformance/check/checker.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <npusim/conformance/host.h>
#include <npusim/conformance/mismatch.h>
#include <npusim/driver/files.h>
#include <npusim/traces/replay.h>

#include <algorithm>
#include <chrono>
#include <filesystem>

#include "conformance/bench/bench.h"
#include "conformance/report/rtl_report.h"
#include "conformance/tensors/program_form.h"
#include "conformance/tensors/tensor_fit.h"
#include "conformance/views/view_case.h"
#include "model/base/errors.h"
#include "model/base/files.h"

namespace npusim::conformance {
namespace {

struct ModelCase {
  driver::Model model;
  std::vector<driver::TestVector> samples;
  Notes notes;
};

driver::TestVector load_sample(const CheckItem& item, const std::string& folder,
                               ModelCase& loaded) {
  const driver::Model& model = loaded.model;
  check_tensor_count(model, model.inputs, item.inputs.size(), "inputN.npy file");
  check_tensor_count(model, model.outputs, item.expected.size(), "expectedN.npy file");
  driver::TestVector sample;
  for (std::size_t i = 0; i < item.inputs.size(); ++i) {
    sample.inputs.push_back(
        load_input(item.inputs[i], model.tensors[model.inputs[i]], loaded.notes, folder));
  }
  for (std::size_t i = 0; i < item.expected.size(); ++i) {
    sample.outputs.push_back(
        load_expected(item.expected[i], model.tensors[model.outputs[i]], folder));
  }
  return sample;
}

// A .bpte without tensors beside it is checked on its own vectors.
std::vector<driver::TestVector> own_samples(ModelCase& loaded) {
  const driver::Model& model = loaded.model;
  std::vector<driver::TestVector> samples = model.test_vectors;
  for (driver::TestVector& sample : samples) {
    check_tensor_count(model, model.outputs, sample.outputs.size(), "bundled output");
    sample.inputs = fit_inputs(model, std::move(sample.inputs), loaded.notes);
    for (std::size_t i = 0; i < sample.outputs.size(); ++i) {
      sample.outputs[i] =
          fit_expected(std::move(sample.outputs[i]), model.tensors[model.outputs[i]]);
    }
  }
  return samples;
}

ModelCase load_model_case(const CheckItem& item, const std::string& folder) {
  const auto program = std::make_shared<driver::Model>(
      driver::parse_program(read_bytes(item.path, driver::kMaxFileBytes, folder),
                            std::filesystem::path(folder) / item.path));
  ModelCase loaded{*form_for_files(program, item.inputs, item.expected, folder)};
  const driver::Model& model = loaded.model;
  if (model.streams.empty()) {
    loaded.notes.emplace_back(
        "nothing ran on the NPU: the compiler left every operator to the CPU");
  }
  // The scales of a program's inputs and outputs are methods too.
  const auto is_other_method = [&](const std::string& name) {
    const std::size_t role = std::min(name.find("input"), name.find("output"));
    const bool is_scale =
        role != std::string::npos && name.find_first_of("0123456789", role) != std::string::npos;
    return name != model.method && !is_scale;
  };
  if (std::ranges::any_of(model.methods, is_other_method)) {
    loaded.notes.push_back(fmt::format("only its method '{}' was checked", model.method));
  }
  if (item.inputs.empty() && item.expected.empty() && !model.test_vectors.empty()) {
    loaded.samples = own_samples(loaded);
  } else {
    loaded.samples.push_back(load_sample(item, folder, loaded));
  }
  return loaded;
}

}  // namespace

// Those of the first device that has any, as one message.
Checker::Problems Checker::first_problems(const NpuConfig& config, const Trial& trial) const {
  for (const DeviceMaker& maker : devices_.makers()) {
    const Bench bench(maker.make(config), {.sanitize = true});
    Problems problems;
    try {
      problems = trial(bench.device());
    } catch (const DeviceFault& fault) {
      problems = {.messages = {fault.what()},
                  .names_rtl_mismatch = fault.fault().kind == FaultKind::RtlMismatch};
    }
    for (const Finding& finding : bench.findings()) problems.messages.push_back(finding.message());
    if (problems.messages.empty()) continue;
    problems.messages = {
        fmt::format("{} mode: {}", maker.name, fmt::join(problems.messages, "\n"))};
    return problems;
  }
  return {};
}

Checker::Problems Checker::model_problems(const CheckItem& item, CaseResult& result) const {
  const ModelCase test = load_model_case(item, folder_);
  result.notes = test.notes;
  return first_problems(test.model.config, [&](Device& device) {
    driver::Session session(test.model, device,
                            {.host = make_host_executor(),
                             .memory_mode = options_.memory_mode,
                             .cycle_limit = options_.cycle_limit,
                             .poison_scratch = true});
    Problems problems;
    result.values_compared = 0;
    for (std::size_t k = 0; k < test.samples.size() && problems.messages.empty(); ++k) {
      const auto& [inputs, expected] = test.samples[k];
      if (k > 0) session.reset();
      std::vector<Array> outputs = session.run(inputs);
      const std::string where = test.samples.size() > 1 ? fmt::format("test vector {}, ", k) : "";
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        result.values_compared += outputs[i].size();
        outputs[i].type = expected[i].type;  // the raw format gives none
        if (const std::optional<Mismatch> mismatch = compare(expected[i], outputs[i])) {
          problems.messages.push_back(
              fmt::format("{}output {}: {}", where, i, mismatch->message()));
          problems.values_differ = true;
        }
      }
    }
    return problems;
  });
}

Checker::Problems Checker::trace_problems(const CheckItem& item, CaseResult& result) const {
  const std::filesystem::path path = std::filesystem::path(folder_) / item.path;
  return first_problems(traces::trace_config(path), [&](Device& device) {
    const traces::ReplayResult replayed =
        traces::replay(path, device, {.cycle_limit = options_.cycle_limit});
    result.values_compared = static_cast<std::int64_t>(replayed.bytes_compared);
    if (replayed.difference) return Problems{{replayed.difference->message}};
    if (replayed.fault) {
      result.notes = {"as recorded, the device faults: " + replayed.fault->message()};
    } else if (replayed.cut_short) {
      result.notes = {"the recorded run was stopped in mid-stream, so the replay ends there"};
    } else if (replayed.operations + replayed.bytes_compared == 0) {
      result.notes = {"the trace checks none of the bytes that the NPU wrote"};
    }
    return Problems();
  });
}

Checker::Problems Checker::view_problems(const CheckItem& item) const {
  return first_problems(view_case_config(item.view_case), [&](Device& device) {
    const driver::Context context(
        device, {.memory_mode = options_.memory_mode, .cycle_limit = options_.cycle_limit});
    std::string failure = view_case_failure(item.view_case, context);
    return failure.empty() ? Problems() : Problems{{std::move(failure)}};
  });
}

CaseResult Checker::check(const CheckItem& item) const {
  if (!item.problem.empty()) {
    return failed_result(item, fmt::format("not checked: {}. Mend that, or leave it out with {}",
                                           item.problem, option("exclude")));
  }
  const auto start = std::chrono::steady_clock::now();
  const std::optional<sim::RtlReport> rtl_before = devices_.rtl_report();
  CaseResult result = failed_result(item, {});
  Problems problems;
  try {
    problems = result.is_view_case ? view_problems(item)
               : item.is_trace     ? trace_problems(item, result)
                                   : model_problems(item, result);
  } catch (const std::exception& error) {
    problems.messages = {error.what()};
  }
  if (rtl_before) {
    result.rtl = rtl_report_since(*rtl_before, *devices_.rtl_report());
    if (result.rtl->mismatch && !problems.names_rtl_mismatch) {
      problems.messages.push_back(result.rtl->mismatch->message());
    }
  }
  result.passed = problems.messages.empty();
  result.message = fmt::format("{}", fmt::join(problems.messages, "\n"));
  result.values_differ = problems.values_differ;
  result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return result;
}

}  // namespace npusim::conformance
