#include <npusim/conformance/sweep.h>

#include "tools/python/bindings/module.h"

namespace npusim::python {
namespace {

conformance::SweepResult sweep_targets(conformance::SweepOptions options) {
  // A forked worker must never ask for the GIL, so signals are looked at between rows.
  options.progress = [shown = std::move(options.progress)](std::int64_t done, std::int64_t total) {
    check_signals();
    if (shown) shown(done, total);
  };
  const WithoutGil released;
  return conformance::sweep(options);
}

}  // namespace

void bind_sweep(py::module_& module) {
  using conformance::SweepOptions;
  using conformance::SweepResult;
  bind_keywords<SweepOptions>(module, "SweepOptions")
      .def_readwrite("source", &SweepOptions::source)
      .def_readwrite("npus", &SweepOptions::npus)
      .def_readwrite("systems", &SweepOptions::systems)
      .def_readwrite("memory_modes", &SweepOptions::memory_modes)
      .def_readwrite("inputs", &SweepOptions::inputs)
      .def_readwrite("seed", &SweepOptions::seed)
      .def_readwrite("cycle_limit", &SweepOptions::cycle_limit)
      .def_readwrite("vela", &SweepOptions::vela)
      .def_readwrite("vela_options", &SweepOptions::vela_options)
      .def_readwrite("jobs", &SweepOptions::jobs)
      .def_readwrite("output_directory", &SweepOptions::output_directory)
      .def_readwrite("report", &SweepOptions::report)
      .def_readwrite("html", &SweepOptions::html)
      .def_readwrite("progress", &SweepOptions::progress);
  py::class_<SweepResult>(module, "SweepResult")
      .def_property_readonly("notes", texts_of(&SweepResult::notes))
      .def("passed", &SweepResult::passed)
      .def("report_json", &SweepResult::report_json)
      .def("summary", text_of(&SweepResult::summary));
  module.def("sweep", &sweep_targets);
}

}  // namespace npusim::python
