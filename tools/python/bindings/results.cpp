// The verbs' results.
#include <npusim/conformance/check.h>
#include <npusim/conformance/diff.h>
#include <npusim/conformance/fuzz.h>
#include <npusim/conformance/replay.h>
#include <npusim/conformance/run.h>
#include <npusim/conformance/verify.h>

#include "conformance/tensors/program_form.h"
#include "tools/python/bindings/module.h"

namespace npusim::python {
namespace {

void bind_shared_results(py::module_& module) {
  using conformance::Mismatch;
  using sim::RtlMismatch;
  using sim::RtlReport;
  using sim::RtlUnitReport;
  py::class_<Finding>(module, "Finding")
      .def_property_readonly("kind", [](const Finding& self) { return to_string(self.kind); })
      .def_readonly("stream", &Finding::stream)
      .def_readonly("offset", &Finding::offset)
      .def_readonly("other_offset", &Finding::other_offset)
      .def_property_readonly("tensor", text_of(&Finding::tensor))
      .def_property_readonly("message", text_of(&Finding::message));
  py::class_<RtlUnitReport>(module, "RtlUnitReport")
      .def_readonly("name", &RtlUnitReport::name)
      .def_readonly("cycles", &RtlUnitReport::cycles)
      .def_readonly("transactions", &RtlUnitReport::transactions)
      .def_readonly("bypassed", &RtlUnitReport::bypassed)
      .def_property_readonly("source", text_of(&RtlUnitReport::source));
  py::class_<RtlMismatch>(module, "RtlMismatch").def("message", text_of(&RtlMismatch::message));
  py::class_<RtlReport>(module, "RtlReport")
      .def_readonly("units", &RtlReport::units)
      .def_readonly("mismatch", &RtlReport::mismatch);
  py::class_<Mismatch>(module, "Mismatch").def("message", &Mismatch::message);
}

void bind_trace_results(py::module_& module) {
  using conformance::DiffResult;
  using conformance::ReplayResult;
  using traces::Difference;
  using traces::TraceDiff;
  using Compared = traces::ReplayResult;
  py::class_<Difference>(module, "Difference")
      .def_readonly("event", &Difference::event)
      .def_readonly("stream", &Difference::stream)
      .def_readonly("offset", &Difference::offset)
      .def_property_readonly("message", text_of(&Difference::message));
  py::class_<Compared>(module, "Compared")
      .def_readonly("events", &Compared::events)
      .def_readonly("streams", &Compared::streams)
      .def_readonly("operations", &Compared::operations)
      .def_readonly("bytes_compared", &Compared::bytes_compared)
      .def_readonly("recorded_cycles", &Compared::recorded_cycles)
      .def_readonly("cycles", &Compared::cycles)
      .def_readonly("difference", &Compared::difference);
  py::class_<ReplayResult>(module, "ReplayResult")
      .def_readonly("compared", &ReplayResult::compared)
      .def_readonly("findings", &ReplayResult::findings)
      .def_readonly("rtl", &ReplayResult::rtl)
      .def_property_readonly("notes", texts_of(&ReplayResult::notes))
      .def("passed", &ReplayResult::passed)
      .def("report_json", &ReplayResult::report_json)
      .def("summary", text_of(&ReplayResult::summary));
  py::class_<conformance::ReplaySuite>(module, "ReplaySuite")
      .def("passed", &conformance::ReplaySuite::passed)
      .def("report_json", &conformance::ReplaySuite::report_json)
      .def("summary", text_of(&conformance::ReplaySuite::summary));
  py::class_<TraceDiff>(module, "TraceDiff")
      .def_readonly("operations", &TraceDiff::operations)
      .def_readonly("difference", &TraceDiff::difference)
      .def_readonly("input_difference", &TraceDiff::input_difference)
      .def_readonly("cycles_a", &TraceDiff::cycles_a)
      .def_readonly("cycles_b", &TraceDiff::cycles_b);
  py::class_<DiffResult>(module, "DiffResult")
      .def_readonly("equal", &DiffResult::equal)
      .def_readonly("cycles_a", &DiffResult::cycles_a)
      .def_readonly("cycles_b", &DiffResult::cycles_b)
      .def_property_readonly("text", text_of(&DiffResult::text));
}

void bind_model_results(py::module_& module) {
  using conformance::RunResult;
  using conformance::Verification;
  py::class_<RunResult>(module, "RunResult")
      .def_readonly("outputs", &RunResult::outputs)
      .def("oracle_hint",
           [](const RunResult& self) { return conformance::oracle_hint(self.format); })
      .def_readonly("findings", &RunResult::findings)
      .def_property_readonly("notes", texts_of(&RunResult::notes))
      .def_property_readonly("cycles",
                             [](const RunResult& self) {
                               return self.total ? std::optional(self.total->active_cycles)
                                                 : std::nullopt;
                             })
      .def("passed", &RunResult::passed)
      .def("report_json", &RunResult::report_json)
      .def("timeline_json", &RunResult::timeline_json)
      .def("profile_html", &RunResult::profile_html)
      .def("summary", text_of(&RunResult::summary));
  py::class_<Verification>(module, "Verification")
      .def_property_readonly("notes", texts_of(&Verification::notes))
      .def_property_readonly("input_notes", texts_of(&Verification::input_notes))
      .def("passed", &Verification::passed)
      .def("report_json", &Verification::report_json)
      .def("summary", text_of(&Verification::summary));
}

void bind_suite_results(py::module_& module) {
  using conformance::CaseResult;
  using conformance::CheckResult;
  using conformance::FuzzFailure;
  using conformance::FuzzResult;
  bind_keywords<CaseResult>(module, "CaseResult")
      .def_property("id", text_of(&CaseResult::id), setter_of(&CaseResult::id))
      .def_property("message", text_of(&CaseResult::message), setter_of(&CaseResult::message))
      .def_readwrite("passed", &CaseResult::passed)
      .def_readwrite("seconds", &CaseResult::seconds)
      .def(pickled<CaseResult>());
  bind_keywords<CheckResult>(module, "CheckResult")
      .def_readwrite("cases", &CheckResult::cases)
      .def_readwrite("excluded", &CheckResult::excluded)
      .def_property("notes", texts_of(&CheckResult::notes), setter_of(&CheckResult::notes))
      .def("passed", &CheckResult::passed)
      .def("report_json", &CheckResult::report_json)
      .def("junit_xml", &CheckResult::junit_xml);
  bind_keywords<FuzzFailure>(module, "FuzzFailure")
      .def_readwrite("seed", &FuzzFailure::seed)
      .def_readwrite("message", &FuzzFailure::message)
      .def_readwrite("command", &FuzzFailure::command);
  bind_keywords<FuzzResult>(module, "FuzzResult")
      .def_readwrite("seeds", &FuzzResult::seeds)
      .def_readwrite("failures", &FuzzResult::failures)
      .def("passed", &FuzzResult::passed)
      .def("merge", &FuzzResult::merge)
      .def("report_json", &FuzzResult::report_json)
      .def("junit_xml", &FuzzResult::junit_xml)
      .def(pickled<FuzzResult>());
}

}  // namespace

void bind_results(py::module_& module) {
  bind_shared_results(module);
  bind_trace_results(module);
  bind_model_results(module);
  bind_suite_results(module);
}

}  // namespace npusim::python
