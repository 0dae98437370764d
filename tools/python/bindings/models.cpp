// Compiled models and the reports of their runs.
#include <chrono>

#include "conformance/check/tensor_fit.h"
#include "driver/loader/bytes.h"
#include "tools/python/bindings/module.h"
#include "tools/report/model_info.h"
#include "tools/report/report_diff.h"
#include "tools/report/run_report.h"

namespace npusim::python {
namespace {

using cli::RunReport;
using driver::Model;

py::list tensor_fields(const Model& model, const std::vector<int>& indices) {
  py::list list;
  for (const int index : indices) {
    const driver::ModelTensor& tensor = model.tensors[index];
    list.append(py::make_tuple(text_to_python(tensor.name), tensor.type, tensor.type_is_known,
                               tensor.shape, tensor.quantization.scale(),
                               tensor.quantization.zero_point()));
  }
  return list;
}

// The Python side lets one thread at a time use it.
class ModelRunner {
 public:
  ModelRunner(std::shared_ptr<Model> model, const cli::RunnerOptions& options, std::string debug_db)
      : runner_(std::move(model), options), debug_db_(std::move(debug_db)) {
    signals_.watch(runner_.device());
    if (!debug_db_.empty()) cli::make_run_report(runner_, {}, debug_db_);
  }

  Device& device() { return runner_.device(); }
  void reset() { runner_.reset(); }
  void close() { runner_.finish(); }

  RunReport run(std::vector<Array> inputs) {
    const Model& model = runner_.model();
    cli::DataResult data;
    data.notes = model.notes;
    inputs = fit_inputs(model, std::move(inputs), data.notes);
    const auto start = std::chrono::steady_clock::now();
    data.outputs = runner_.run(inputs);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    data.host_seconds = {elapsed.count()};
    return cli::make_run_report(runner_, std::move(data), debug_db_);
  }

 private:
  SignalWatch signals_;
  cli::Runner runner_;
  std::string debug_db_;
};

py::str render_report(const RunReport& report, std::string_view form) {
  if (form == "json") return text_to_python(cli::run_report_json(report));
  if (form == "html") return text_to_python(cli::profile_html(report));
  if (form == "summary") return text_to_python(cli::run_summary(report));
  return text_to_python(report.total ? cli::timeline_json(report) : "");
}

py::tuple report_fields(const RunReport& report) {
  py::list notes;
  for (const std::string& note : report.data.notes) notes.append(text_to_python(note));
  const auto cycles = report.total ? std::optional(report.total->active_cycles) : std::nullopt;
  return py::make_tuple(report.data.outputs, cycles, findings_to_python(report.findings), notes);
}

std::string explain_mismatch(const Array& expected, const Array& actual) {
  const auto mismatch = conformance::compare(expected, actual);
  return mismatch ? mismatch->message() : "";
}

}  // namespace

std::vector<Array> fit_inputs(const Model& model, std::vector<Array> inputs,
                              std::vector<std::string>& notes) {
  conformance::check_tensor_count(model, model.inputs, inputs.size(), "input");
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    inputs[i] = driver::with_context("input " + std::to_string(i), [&] {
      return conformance::fit_input(std::move(inputs[i]), model.tensors[model.inputs[i]], notes);
    });
  }
  return inputs;
}

void bind_models(py::module_& module) {
  using std::string;
  py::class_<Model, std::shared_ptr<Model>>(module, "Model")
      .def("source", [](const Model& model) { return text_to_python(model.source); })
      .def("npu", [](const Model& model) { return model.config.name(); })
      .def("inputs", [](const Model& model) { return tensor_fields(model, model.inputs); })
      .def("outputs", [](const Model& model) { return tensor_fields(model, model.outputs); })
      .def("info", [](const Model& model) { return text_to_python(cli::model_info_json(model)); })
      .def("text", [](const Model& model) { return text_to_python(cli::model_info_text(model)); })
      .def("arena_bytes", &Model::arena_bytes)
      .def("constant_bytes", &Model::constant_bytes)
      .def("stream_count", [](const Model& model) { return model.streams.size(); })
      .def("stream", [](const Model& model, std::size_t i) { return model.streams.at(i).words; })
      .def("random_inputs", &conformance::random_inputs);
  module.def("load_model", &driver::load_model, Unlocked());
  module.def("parse_model", [](std::string_view file) {
    return driver::parse_model({file.begin(), file.end()}, "the model");
  });
  py::class_<RunReport>(module, "RunReport")
      .def("fields", &report_fields)
      .def("render", &render_report);
  py::class_<cli::RunnerOptions>(module, "RunnerOptions")
      .def(py::init<cli::DeviceOptions, string, string, std::optional<std::uint64_t>, std::uint64_t,
                    std::uint64_t, bool>());
  LockedClass<ModelRunner>(module, "Runner")
      .def(py::init<std::shared_ptr<Model>, cli::RunnerOptions, string>(), Unlocked())
      .def("device", &ModelRunner::device, py::return_value_policy::reference_internal)
      .def("reset", &ModelRunner::reset, Unlocked())
      .def("close", &ModelRunner::close, Unlocked())
      .def("run", &ModelRunner::run, Unlocked());
  module.def("diff_reports", [](string a, string b) {
    return text_to_python(
        cli::diff_reports({"before", std::move(a)}, {"after", std::move(b)}).text);
  });
  module.def("explain_mismatch", &explain_mismatch);
  module.attr("ORACLE_HINT") = conformance::kOracleHint;
}

}  // namespace npusim::python
