#include "conformance/check/check.h"

#include <fmt/format.h>
#include <npusim/driver/session.h>
#include <npusim/model/sanitizer.h>

#include <chrono>
#include <filesystem>

#include "conformance/check/tensor_fit.h"
#include "conformance/diff/mismatch.h"
#include "conformance/host/host_executor.h"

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

std::vector<std::string> model_case_problems(const ModelCase& test, Device& device,
                                             const CheckSetup& setup) {
  std::optional<Sanitizer> sanitizer;
  if (setup.sanitize) sanitizer.emplace(device);
  driver::Session session(test.model, device,
                          {.host = make_host_executor(),
                           .memory_mode = setup.memory_mode,
                           .cycle_limit = setup.cycle_limit,
                           .poison_scratch = setup.sanitize});
  std::vector<Array> outputs = session.run(test.inputs);
  std::vector<std::string> problems;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    outputs[i].type = test.expected[i].type;  // the raw format gives none
    if (const std::optional<Mismatch> mismatch = compare(test.expected[i], outputs[i])) {
      problems.push_back(fmt::format("output {}: {}", i, mismatch->message()));
    }
  }
  if (sanitizer) {
    for (const Finding& finding : sanitizer->findings()) problems.push_back(finding.message());
  }
  return problems;
}

// Empty if the case passes.
std::string model_case_failure(const CheckItem& item, const CheckSetup& setup) {
  const ModelCase test = load_model_case(item.path);
  for (const CheckDevice& choice : setup.devices) {
    std::vector<std::string> problems;
    try {
      problems = model_case_problems(test, *choice.make(test.model.config), setup);
    } catch (const DeviceFault& fault) {
      problems = {fault.what()};
    }
    if (!problems.empty())
      return fmt::format("{} mode: {}", choice.name, fmt::join(problems, "\n"));
  }
  return {};
}

}  // namespace

CheckResult check_case(const CheckItem& item, const CheckSetup& setup) {
  const auto start = std::chrono::steady_clock::now();
  CheckResult result{item.id};
  try {
    result.message = model_case_failure(item, setup);
    result.passed = result.message.empty();
  } catch (const std::exception& error) {
    result.message = error.what();
  }
  result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return result;
}

}  // namespace npusim::conformance
