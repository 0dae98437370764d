// Compiled models and the reports of their runs.
#include <chrono>

#include "conformance/diff/report_diff.h"
#include "conformance/report/model_info.h"
#include "conformance/run/run_report.h"
#include "conformance/tensors/program_form.h"
#include "conformance/tensors/tensor_fit.h"
#include "model/base/errors.h"
#include "tools/python/bindings/module.h"

namespace npusim::python {
namespace {

using conformance::RunResult;
using driver::Model;
using driver::ModelTensor;

std::vector<ModelTensor> tensors_at(const Model& model, const std::vector<int>& indices) {
  std::vector<ModelTensor> tensors;
  tensors.reserve(indices.size());
  for (const int index : indices) tensors.push_back(model.tensors[index]);
  return tensors;
}

// The Python side lets one thread at a time use it.
class ModelRunner {
 public:
  ModelRunner(std::shared_ptr<Model> model, const conformance::RunOptions& options)
      : program_(std::move(model)), runner_(program_, options, true) {
    signals_.watch(runner_.device());
  }

  Device& device() { return runner_.device(); }
  void reset() { runner_.reset(); }
  void close() { runner_.finish(); }

  RunResult run(std::vector<Array> inputs) {
    RunResult result;
    runner_.use(conformance::form_for_arrays(program_, inputs));
    inputs = conformance::fit_inputs(runner_.model(), std::move(inputs), result.notes);
    const auto start = std::chrono::steady_clock::now();
    result.outputs = runner_.run(inputs);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    result.host_seconds = {elapsed.count()};
    conformance::describe_run(runner_, conformance::ListedOperations::All, result);
    return result;
  }

 private:
  SignalWatch signals_;
  conformance::SharedModel program_;
  conformance::Runner runner_;
};

}  // namespace

void bind_models(py::module_& module) {
  using std::string;
  py::class_<ModelTensor>(module, "ModelTensor")
      .def_property_readonly("name", text_of(&ModelTensor::name))
      .def_readonly("type", &ModelTensor::type)
      .def_readonly("type_is_known", &ModelTensor::type_is_known)
      .def_readonly("shape", &ModelTensor::shape)
      .def_property_readonly("scale",
                             [](const ModelTensor& self) { return self.quantization.scale(); })
      .def_property_readonly(
          "zero_point", [](const ModelTensor& self) { return self.quantization.zero_point(); });
  py::class_<Model, std::shared_ptr<Model>>(module, "Model")
      .def("source", [](const Model& model) { return text_to_python(model.source); })
      .def("npu", [](const Model& model) { return model.config.name(); })
      .def("inputs", [](const Model& model) { return tensors_at(model, model.inputs); })
      .def("outputs", [](const Model& model) { return tensors_at(model, model.outputs); })
      .def("info",
           [](const Model& model) { return text_to_python(conformance::model_info_json(model)); })
      .def("text",
           [](const Model& model) { return text_to_python(conformance::model_info_text(model)); })
      .def("arena_bytes", &Model::arena_bytes)
      .def("constant_bytes", &Model::constant_bytes)
      .def("stream_count", [](const Model& model) { return model.streams.size(); })
      .def("stream", [](const Model& model, std::size_t i) { return model.streams.at(i).words; })
      .def("lone_delegate",
           [](const Model& model) {
             return model.lone_delegate ? std::optional(*model.lone_delegate) : std::nullopt;
           })
      .def("random_inputs", &conformance::random_inputs);
  module.def("load_model", &driver::load_program, Unlocked());
  module.def("parse_model", [](std::string_view file, const driver::LoadOptions& options) {
    return driver::parse_program({file.begin(), file.end()}, "the model", options);
  });
  LockedClass<ModelRunner>(module, "Runner")
      .def(py::init<std::shared_ptr<Model>, conformance::RunOptions>(), Unlocked())
      .def("device", &ModelRunner::device, py::return_value_policy::reference_internal)
      .def("reset", &ModelRunner::reset, Unlocked())
      .def("close", &ModelRunner::close, Unlocked())
      .def("run", &ModelRunner::run, Unlocked());
  module.def("diff_reports", [](string a, string b) {
    return text_to_python(
        conformance::diff_reports({"before", std::move(a)}, {"after", std::move(b)}).text);
  });
  module.def("compare", &conformance::compare);
  module.attr("ORACLE_HINT") = conformance::kOracleHint;
}

}  // namespace npusim::python
