// check, fuzz and verify. Work items and results are plain data, so that they can cross a cluster.
#include "conformance/check/check_report.h"
#include "conformance/check/tensor_fit.h"
#include "conformance/verify/verify.h"
#include "tools/cli/fuzz_command.h"
#include "tools/python/bindings/module.h"
#include "tools/report/json.h"
#include "tools/run/check_setup.h"
#include "tools/run/rtl_check.h"

namespace npusim::python {
namespace {

using conformance::CheckItem;
using conformance::CheckResult;
using ResultFields = std::tuple<std::string, bool, std::string, double, std::string>;

py::list find_case_items(const std::vector<std::string>& paths, const std::string& shard) {
  py::list list;
  for (const CheckItem& item : conformance::select_shard(conformance::find_cases(paths), shard)) {
    list.append(
        py::make_tuple(text_to_python(item.id), py::bytes(item.path), py::bytes(item.view_case)));
  }
  return list;
}

py::tuple check_one_case(std::string id, std::string path, std::string view_case,
                         const cli::DeviceOptions& options,
                         const std::optional<std::string>& memory_mode, std::uint64_t cycle_limit) {
  SignalWatch signals;
  conformance::CheckSetup setup{
      .devices = cli::check_devices(options), .cycle_limit = cycle_limit, .sanitize = true};
  if (memory_mode) setup.memory_mode = memory_mode_from_name(*memory_mode);
  for (conformance::CheckDevice& device : setup.devices) {
    device.make = [&signals, make = device.make](const NpuConfig& config) {
      std::unique_ptr<Device> made = make(config);
      signals.watch(*made);
      return made;
    };
  }
  const CheckResult result = [&] {
    const WithoutGil released;
    const CheckItem item{std::move(id), std::move(path), std::move(view_case)};
    return setup.devices.back().rtl ? cli::check_case_with_rtl(item, setup)
                                    : conformance::check_case(item, setup);
  }();
  return py::make_tuple(result.passed, text_to_python(result.message), result.seconds,
                        py::bytes(result.attachment));
}

std::vector<CheckResult> check_results(const std::vector<ResultFields>& fields) {
  std::vector<CheckResult> results;
  results.reserve(fields.size());
  for (const auto& [id, passed, message, seconds, attachment] : fields) {
    results.push_back({id, passed, message, seconds, attachment});
  }
  return results;
}

std::string check_report(const std::vector<ResultFields>& fields) {
  const std::vector<CheckResult> results = check_results(fields);
  cli::Json report = cli::parse_json(conformance::check_report_json(results));
  const sim::RtlReport rtl = cli::total_rtl_report(results);
  if (!rtl.units.empty()) cli::add_rtl_fields(report, rtl);
  return cli::json_text(report);
}

std::string fuzz_seeds(std::uint64_t seed, int count, const cli::DeviceOptions& device,
                       const std::string& npu, const std::string& family,
                       const std::string& trace_directory) {
  const cli::FuzzSetup setup({.seed = seed,
                              .count = static_cast<std::uint64_t>(count),
                              .device = device,
                              .npu = npu,
                              .family = family,
                              .output_directory = trace_directory,
                              .max_failures = count});
  return conformance::fuzz(setup.options).to_json();
}

std::string merge_fuzz_reports(const std::vector<std::string>& reports) {
  conformance::FuzzResult total;
  for (const std::string& report : reports) total.merge(conformance::FuzzResult::from_json(report));
  return total.to_json();
}

std::string fuzz_crash_report(std::uint64_t seed) {
  const conformance::FuzzFailure failure{
      .seed = seed,
      .message = "every process that ran this program died",
      .command = "npusim fuzz --count 1 --seed " + std::to_string(seed)};
  return conformance::FuzzResult{.programs = 1, .failures = {failure}}.to_json();
}

py::tuple verify_model(const std::string& source_path, const std::string& compiled_path,
                       std::vector<Array> inputs, std::uint64_t seed, const std::string& debug_db,
                       const std::string& dump, std::uint64_t cycle_limit) {
  SignalWatch signals;
  const conformance::Verification result = [&] {
    const WithoutGil released;
    const driver::tflite::Graph source = conformance::load_source(source_path);
    const driver::Model model =
        conformance::with_source_interface(source, driver::load_model(compiled_path));
    conformance::Notes notes;
    inputs = inputs.empty() ? conformance::random_inputs(model, seed)
                            : fit_inputs(model, std::move(inputs), notes);
    const std::unique_ptr<Device> device = make_fast_device(model.config);
    signals.watch(*device);
    return conformance::verify(source, model, *device, inputs,
                               {source_path, debug_db, dump, cycle_limit});
  }();
  return py::make_tuple(text_to_python(result.message()), result.report_json());
}

}  // namespace

void bind_suites(py::module_& module) {
  using Results = const std::vector<ResultFields>&;
  module.def("find_cases", &find_case_items);
  module.def("validate_suite_options",
             [](const cli::DeviceOptions& options, const std::optional<std::string>& memory_mode) {
               cli::check_devices(options);
               if (memory_mode) memory_mode_from_name(*memory_mode);
             });
  module.def("fuzz", &fuzz_seeds, Unlocked());
  module.def("fuzz_crash", &fuzz_crash_report);
  module.def("merge_fuzz_reports", &merge_fuzz_reports);
  module.def("verify", &verify_model);
  module.def("check_case", &check_one_case);
  module.def("check_report", &check_report);
  module.def("junit", [](Results fields) { return conformance::junit_xml(check_results(fields)); });
}

}  // namespace npusim::python
