#include "conformance/check/checker.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <npusim/conformance/host.h>
#include <npusim/conformance/mismatch.h>
#include <npusim/driver/files.h>

#include <chrono>
#include <filesystem>

#include "conformance/bench/bench.h"
#include "conformance/report/rtl_report.h"
#include "conformance/tensors/program_form.h"
#include "conformance/tensors/tensor_fit.h"
#include "conformance/views/view_case.h"
#include "model/base/files.h"

namespace npusim::conformance {
namespace {

struct ModelCase {
  driver::Model model;
  std::vector<Array> inputs;
  std::vector<Array> expected;
};

ModelCase load_model_case(const CheckItem& item, const std::string& folder) {
  const auto program = std::make_shared<driver::Model>(
      driver::parse_program(read_bytes(item.path, driver::kMaxFileBytes, folder),
                            std::filesystem::path(folder) / item.path));
  ModelCase loaded{*form_for_files(program, item.inputs, item.expected, folder)};
  const driver::Model& model = loaded.model;
  check_tensor_count(model, model.inputs, item.inputs.size(), "inputN.npy file");
  check_tensor_count(model, model.outputs, item.expected.size(), "expectedN.npy file");
  Notes notes;
  for (std::size_t i = 0; i < item.inputs.size(); ++i) {
    loaded.inputs.push_back(
        load_input(item.inputs[i], model.tensors[model.inputs[i]], notes, folder));
  }
  for (std::size_t i = 0; i < item.expected.size(); ++i) {
    loaded.expected.push_back(
        load_expected(item.expected[i], model.tensors[model.outputs[i]], folder));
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

Checker::Problems Checker::model_problems(const CheckItem& item) const {
  const ModelCase test = load_model_case(item, folder_);
  return first_problems(test.model.config, [&](Device& device) {
    driver::Session session(test.model, device,
                            {.host = make_host_executor(),
                             .memory_mode = options_.memory_mode,
                             .cycle_limit = options_.cycle_limit,
                             .poison_scratch = true});
    std::vector<Array> outputs = session.run(test.inputs);
    Problems problems;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      outputs[i].type = test.expected[i].type;  // the raw format gives none
      if (const std::optional<Mismatch> mismatch = compare(test.expected[i], outputs[i])) {
        problems.messages.push_back(fmt::format("output {}: {}", i, mismatch->message()));
        problems.values_differ = true;
      }
    }
    return problems;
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
  const auto start = std::chrono::steady_clock::now();
  const std::optional<sim::RtlReport> rtl_before = devices_.rtl_report();
  CaseResult result = {.id = item.id, .is_view_case = !item.view_case.empty()};
  Problems problems;
  try {
    problems = result.is_view_case ? view_problems(item) : model_problems(item);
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
