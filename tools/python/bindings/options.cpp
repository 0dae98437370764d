// The verbs' options.
#include <npusim/conformance/check.h>
#include <npusim/conformance/diff.h>
#include <npusim/conformance/fuzz.h>
#include <npusim/conformance/host.h>
#include <npusim/conformance/replay.h>
#include <npusim/conformance/run.h>
#include <npusim/conformance/verify.h>

#include "tools/python/bindings/module.h"

namespace npusim::python {

void bind_options(py::module_& module) {
  using namespace conformance;
  using sim::RtlOptions;
  bind_keywords<RtlOptions>(module, "RtlOptions")
      .def_readwrite("units", &RtlOptions::units)
      .def_readwrite("seed", &RtlOptions::seed)
      .def_readwrite("stall_percent", &RtlOptions::stall_percent)
      .def_readwrite("stop_at_mismatch", &RtlOptions::stop_at_mismatch)
      .def_readwrite("waves", &RtlOptions::waves)
      .def_readwrite("mismatch_waves", &RtlOptions::mismatch_waves)
      .def_readwrite("export_directory", &RtlOptions::export_directory);
  bind_keywords<DeviceOptions>(module, "DeviceOptions")
      .def_readwrite("mode", &DeviceOptions::mode)
      .def_readwrite("system", &DeviceOptions::system)
      .def_property(
          "bus", [](const DeviceOptions& self) { return std::string(to_string(self.bus)); },
          [](DeviceOptions& self, const std::string& name) { self.bus = sim::bus_from_name(name); })
      .def_readwrite("design", &DeviceOptions::design)
      .def_readwrite("rtl", &DeviceOptions::rtl)
      .def_readwrite("threads", &DeviceOptions::threads);
  bind_keywords<driver::LoadOptions>(module, "LoadOptions")
      .def_readwrite("method", &driver::LoadOptions::method)
      .def_readwrite("constants", &driver::LoadOptions::constants)
      .def_readwrite("layout", &driver::LoadOptions::layout)
      .def_readwrite("npu", &driver::LoadOptions::npu)
      .def_readwrite("external", &driver::LoadOptions::external);
  const py::class_<driver::HostExecutor, std::shared_ptr<driver::HostExecutor>> host(
      module, "HostExecutor");
  module.def("callback_executor", &make_callback_executor);
  bind_keywords<RunOptions>(module, "RunOptions")
      .def_readwrite("load", &RunOptions::load)
      .def_readwrite("cpu", &RunOptions::cpu)
      .def_readwrite("host", &RunOptions::host)
      .def_readwrite("loop_limit", &RunOptions::loop_limit)
      .def_readwrite("tolerance", &RunOptions::tolerance)
      .def_readwrite("model", &RunOptions::model)
      .def_readwrite("inputs", &RunOptions::inputs)
      .def_readwrite("expected", &RunOptions::expected)
      .def_readwrite("output_types", &RunOptions::output_types)
      .def_readwrite("seed", &RunOptions::seed)
      .def_readwrite("repeat", &RunOptions::repeat)
      .def_readwrite("keep_state", &RunOptions::keep_state)
      .def_readwrite("device", &RunOptions::device)
      .def_readwrite("npu", &RunOptions::npu)
      .def_readwrite("memory_mode", &RunOptions::memory_mode)
      .def_readwrite("arena_bytes", &RunOptions::arena_bytes)
      .def_readwrite("cycle_limit", &RunOptions::cycle_limit)
      .def_readwrite("memory_limit", &RunOptions::memory_limit)
      .def_readwrite("sanitize", &RunOptions::sanitize)
      .def_readwrite("max_active_cycles", &RunOptions::max_active_cycles)
      .def_readwrite("debug_db", &RunOptions::debug_db)
      .def_readwrite("source", &RunOptions::source)
      .def_readwrite("labels", &RunOptions::labels)
      .def_readwrite("output_directory", &RunOptions::output_directory)
      .def_readwrite("report", &RunOptions::report)
      .def_readwrite("html", &RunOptions::html)
      .def_readwrite("timeline", &RunOptions::timeline)
      .def_readwrite("record", &RunOptions::record)
      .def_readwrite("exclude", &RunOptions::exclude)
      .def_readwrite("jobs", &RunOptions::jobs)
      .def_readwrite("progress", &RunOptions::progress);
  bind_keywords<CheckOptions>(module, "CheckOptions")
      .def_readwrite("paths", &CheckOptions::paths)
      .def_readwrite("device", &CheckOptions::device)
      .def_readwrite("memory_mode", &CheckOptions::memory_mode)
      .def_readwrite("cycle_limit", &CheckOptions::cycle_limit)
      .def_readwrite("exclude", &CheckOptions::exclude)
      .def_readwrite("shard", &CheckOptions::shard)
      .def_readwrite("jobs", &CheckOptions::jobs)
      .def_readwrite("timeout_seconds", &CheckOptions::timeout_seconds)
      .def_readwrite("progress", &CheckOptions::progress);
  bind_keywords<VerifyOptions>(module, "VerifyOptions")
      .def_readwrite("source", &VerifyOptions::source)
      .def_readwrite("load", &VerifyOptions::load)
      .def_readwrite("delegate", &VerifyOptions::delegate)
      .def_readwrite("compiled", &VerifyOptions::compiled)
      .def_readwrite("inputs", &VerifyOptions::inputs)
      .def_readwrite("input_arrays", &VerifyOptions::input_arrays)
      .def_readwrite("seed", &VerifyOptions::seed)
      .def_readwrite("debug_db", &VerifyOptions::debug_db)
      .def_readwrite("cycle_limit", &VerifyOptions::cycle_limit)
      .def_readwrite("dump", &VerifyOptions::dump)
      .def_readwrite("report", &VerifyOptions::report);
  bind_keywords<ReplayOptions>(module, "ReplayOptions")
      .def_readwrite("trace", &ReplayOptions::trace)
      .def_readwrite("device", &ReplayOptions::device)
      .def_readwrite("sanitize", &ReplayOptions::sanitize)
      .def_readwrite("cycle_limit", &ReplayOptions::cycle_limit)
      .def_readwrite("memory_limit", &ReplayOptions::memory_limit)
      .def_readwrite("record", &ReplayOptions::record)
      .def_readwrite("html", &ReplayOptions::html)
      .def_readwrite("junit", &ReplayOptions::junit)
      .def_readwrite("max_active_cycles", &ReplayOptions::max_active_cycles)
      .def_readwrite("report", &ReplayOptions::report);
  bind_keywords<DiffOptions>(module, "DiffOptions")
      .def_readwrite("a", &DiffOptions::a)
      .def_readwrite("b", &DiffOptions::b);
  bind_keywords<FuzzOptions>(module, "FuzzOptions")
      .def_readwrite("seed", &FuzzOptions::seed)
      .def_readwrite("count", &FuzzOptions::count)
      .def_readwrite("device", &FuzzOptions::device)
      .def_readwrite("npu", &FuzzOptions::npu)
      .def_readwrite("family", &FuzzOptions::family)
      .def_readwrite("max_failures", &FuzzOptions::max_failures)
      .def_readwrite("require_coverage", &FuzzOptions::require_coverage)
      .def_readwrite("trace_directory", &FuzzOptions::trace_directory);
  module.attr("DEFAULT_CYCLE_LIMIT") = kDefaultCycleLimit;
  module.attr("DEFAULT_LOOP_LIMIT") = driver::kDefaultLoopLimit;
  module.attr("DEFAULT_MEMORY_LIMIT") = Memory::kDefaultLimitBytes;
}

}  // namespace npusim::python
