#include "conformance/check/check.h"

#include <fmt/format.h>
#include <npusim/driver/session.h>
#include <npusim/model/sanitizer.h>

#include <chrono>
#include <filesystem>

#include "conformance/check/tensor_fit.h"
#include "conformance/diff/mismatch.h"
#include "conformance/host/host_executor.h"
#include "conformance/views/view_case.h"

namespace npusim::conformance {
namespace {

struct ModelCase {
  driver::Model model;
  std::vector<Array> inputs;
  std::vector<Array> expected;
};

ModelCase load_model_case(const std::string& path) {
  ModelCase loaded{driver::load_model(path)};
  const driver::Model& model = loaded.model;
  const std::string folder = std::filesystem::path(path).parent_path();
  const std::vector<std::string> inputs = numbered_files(folder, "input");
  const std::vector<std::string> expected = numbered_files(folder, "expected");
  check_tensor_count(model, model.inputs, inputs.size(), "inputN.npy file");
  check_tensor_count(model, model.outputs, expected.size(), "expectedN.npy file");
  Notes notes;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    loaded.inputs.push_back(load_input(inputs[i], model.tensors[model.inputs[i]], notes));
  }
  for (std::size_t i = 0; i < expected.size(); ++i) {
    loaded.expected.push_back(load_expected(expected[i], model.tensors[model.outputs[i]]));
  }
  return loaded;
}

using Problems = std::vector<std::string>;

Problems model_case_problems(const ModelCase& test, Device& device, const CheckSetup& setup) {
  driver::Session session(test.model, device,
                          {.host = make_host_executor(),
                           .memory_mode = setup.memory_mode,
                           .cycle_limit = setup.cycle_limit,
                           .poison_scratch = setup.sanitize});
  std::vector<Array> outputs = session.run(test.inputs);
  Problems problems;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    outputs[i].type = test.expected[i].type;  // the raw format gives none
    if (const std::optional<Mismatch> mismatch = compare(test.expected[i], outputs[i])) {
      problems.push_back(fmt::format("output {}: {}", i, mismatch->message()));
    }
  }
  return problems;
}

Problems view_case_problems(const std::string& line, Device& device, const CheckSetup& setup) {
  driver::Context context(device,
                          {.memory_mode = setup.memory_mode, .cycle_limit = setup.cycle_limit});
  std::string failure = view_case_failure(line, context);
  return failure.empty() ? Problems() : Problems{std::move(failure)};
}

// What went wrong on the first device on which anything did, or nothing.
std::string first_failure(const NpuConfig& config, const CheckSetup& setup,
                          const std::function<Problems(Device&)>& run) {
  for (const CheckDevice& choice : setup.devices) {
    const std::unique_ptr<Device> device = choice.make(config);
    std::optional<Sanitizer> sanitizer;
    if (setup.sanitize) sanitizer.emplace(*device);
    Problems problems;
    try {
      problems = run(*device);
    } catch (const DeviceFault& fault) {
      problems = {fault.what()};
    }
    if (sanitizer) {
      for (const Finding& finding : sanitizer->findings()) problems.push_back(finding.message());
    }
    if (!problems.empty())
      return fmt::format("{} mode: {}", choice.name, fmt::join(problems, "\n"));
  }
  return {};
}

std::string case_failure(const CheckItem& item, const CheckSetup& setup) {
  if (!item.view_case.empty()) {
    return first_failure(view_case_config(item.view_case), setup, [&](Device& device) {
      return view_case_problems(item.view_case, device, setup);
    });
  }
  const ModelCase test = load_model_case(item.path);
  return first_failure(test.model.config, setup,
                       [&](Device& device) { return model_case_problems(test, device, setup); });
}

}  // namespace

CheckResult check_case(const CheckItem& item, const CheckSetup& setup) {
  const auto start = std::chrono::steady_clock::now();
  CheckResult result{item.id};
  try {
    result.message = case_failure(item, setup);
    result.passed = result.message.empty();
  } catch (const std::exception& error) {
    result.message = error.what();
  }
  result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return result;
}

}  // namespace npusim::conformance
