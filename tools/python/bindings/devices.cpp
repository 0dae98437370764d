// Devices for tensor calls, and traces.
#include <npusim/driver/context.h>
#include <npusim/driver/launch.h>
#include <npusim/model/profile.h>
#include <npusim/model/sanitizer.h>
#include <npusim/traces/recorder.h>
#include <npusim/traces/replay.h>

#include "tools/python/bindings/module.h"
#include "tools/run/device_choice.h"

namespace npusim::python {
namespace {

using cli::DeviceOptions;

// A device with what watches it. Tensors keep all of it alive through their context.
struct WatchedDevice {
  WatchedDevice(const DeviceOptions& options, const NpuConfig& config)
      : choice(options), device(choice.make(config)) {
    signals.watch(*device);
  }

  SignalWatch signals;
  cli::DeviceChoice choice;
  std::unique_ptr<Device> device;
  std::optional<Sanitizer> sanitizer;
};

py::object rtl_report_fields(const std::shared_ptr<sim::Rtl>& rtl) {
  if (!rtl) return py::none();
  const sim::RtlReport report = rtl->report();
  py::dict units;
  for (const sim::RtlUnitReport& unit : report.units) {
    units[py::str(unit.name)] =
        py::make_tuple(text_to_python(unit.source), unit.cycles, unit.transactions, unit.bypassed);
  }
  py::object mismatch = py::none();
  if (report.mismatch) mismatch = text_to_python(report.mismatch->message());
  return py::make_tuple(units, mismatch);
}

class TensorDevice {
 public:
  TensorDevice(const std::string& npu, const DeviceOptions& options,
               const std::optional<std::string>& memory_mode, std::uint64_t cycle_limit,
               std::uint64_t memory_limit, bool sanitize)
      : watched_(std::make_shared<WatchedDevice>(options, NpuConfig::from_name(npu))) {
    if (memory_mode) launch_.memory_mode = memory_mode_from_name(*memory_mode);
    launch_.cycle_limit = cycle_limit;
    device().memory().set_limit(memory_limit);
    if (sanitize) watched_->sanitizer.emplace(device());
  }

  Device& device() { return *watched_->device; }
  std::string npu() { return device().config().name(); }
  driver::Context make_context() {
    return driver::Context(std::shared_ptr<Device>(watched_, &device()),
                           {launch_.memory_mode, launch_.cycle_limit});
  }
  py::list take_findings() {
    std::optional<Sanitizer>& sanitizer = watched_->sanitizer;
    if (!sanitizer) throw Error("the sanitizer is off; make the device with sanitize=True");
    return findings_to_python(sanitizer->take_findings());
  }
  py::object rtl_report() { return rtl_report_fields(watched_->choice.rtl()); }
  void close() {
    if (watched_->choice.rtl()) watched_->choice.rtl()->close();
  }
  std::optional<std::uint64_t> run_stream(const std::vector<std::uint32_t>& words,
                                          const std::array<std::uint64_t, kRegionCount>& bases) {
    launch_.region_bases = bases;
    driver::run_stream(device(), words, launch_);
    const Profile* profile = device().profile();
    return profile != nullptr ? std::optional(profile->active_cycles) : std::nullopt;
  }

 private:
  std::shared_ptr<WatchedDevice> watched_;
  driver::Launch launch_;
};

py::object difference_fields(const std::optional<traces::Difference>& difference) {
  if (!difference) return py::none();
  return py::make_tuple(difference->event, difference->stream, difference->offset,
                        text_to_python(difference->message));
}

py::tuple replay_trace(const std::string& path, const DeviceOptions& options,
                       std::uint64_t cycle_limit) {
  std::shared_ptr<sim::Rtl> rtl;
  const traces::ReplayResult result = [&] {
    const WithoutGil released;
    const WatchedDevice watched(options, traces::trace_config(path));
    rtl = watched.choice.rtl();
    return traces::replay(path, *watched.device, {cycle_limit});
  }();
  if (rtl) rtl->close();
  return py::make_tuple(difference_fields(result.difference), rtl_report_fields(rtl), result.events,
                        result.streams, result.operations, result.bytes_compared,
                        result.recorded_cycles, result.cycles);
}

py::tuple diff_traces(const std::string& a, const std::string& b) {
  const traces::TraceDiff result = [&] {
    const WithoutGil released;
    return traces::diff(a, b);
  }();
  return py::make_tuple(difference_fields(result.difference),
                        difference_fields(result.input_difference), result.operations,
                        result.cycles_a, result.cycles_b);
}

void convert_trace(const std::string& from, const std::string& to, bool text) {
  traces::convert(from, to, text ? traces::TraceForm::Text : traces::TraceForm::Binary);
}

}  // namespace

py::list findings_to_python(const std::vector<Finding>& findings) {
  py::list list;
  for (const Finding& finding : findings) {
    list.append(py::make_tuple(to_string(finding.kind), finding.stream, finding.offset,
                               finding.other_offset, text_to_python(finding.tensor),
                               text_to_python(finding.message())));
  }
  return list;
}

void bind_devices(py::module_& module) {
  using std::string;
  py::class_<sim::RtlOptions>(module, "RtlOptions")
      .def(py::init<string, std::uint64_t, int, bool, string, string, string>());
  py::class_<DeviceOptions>(module, "DeviceOptions")
      .def(py::init<string, string, sim::RtlOptions, int, bool>());
  const py::class_<Device> opaque_device(module, "Device");
  LockedClass<TensorDevice>(module, "TensorDevice")
      .def(py::init<string, DeviceOptions, std::optional<string>, std::uint64_t, std::uint64_t,
                    bool>(),
           Unlocked())
      .def("device", &TensorDevice::device, py::return_value_policy::reference_internal)
      .def("npu", &TensorDevice::npu)
      .def("make_context", &TensorDevice::make_context, OnDevice())
      .def("take_findings", &TensorDevice::take_findings, Locked())
      .def("rtl_report", &TensorDevice::rtl_report, Locked())
      .def("close", &TensorDevice::close, Locked())
      .def("run_stream", &TensorDevice::run_stream, OnDevice());
  LockedClass<traces::Recorder>(module, "Recorder")
      .def(py::init<Device&, string>(), py::keep_alive<1, 2>(), OnDevice())
      .def("finish", &traces::Recorder::finish, OnDevice());
  module.def("replay", &replay_trace);
  module.def("diff_traces", &diff_traces);
  module.def("convert_trace", &convert_trace, Unlocked());
  module.attr("DEFAULT_CYCLE_LIMIT") = kDefaultCycleLimit;
  module.attr("DEFAULT_MEMORY_LIMIT") = Memory::kDefaultLimitBytes;
}

}  // namespace npusim::python
