// Devices for tensor calls, and traces.
#include <npusim/conformance/run.h>
#include <npusim/driver/context.h>
#include <npusim/driver/launch.h>
#include <npusim/model/profile.h>
#include <npusim/model/sanitizer.h>
#include <npusim/traces/recorder.h>
#include <npusim/traces/replay.h>

#include "conformance/bench/bench.h"
#include "conformance/bench/device_choice.h"
#include "tools/python/bindings/module.h"

namespace npusim::python {
namespace {

// Tensors keep all of it alive through their context.
struct WatchedDevice {
  WatchedDevice(const NpuConfig& config, const conformance::RunOptions& options)
      : choice(options.device, config, true),
        bench(choice.make(config),
              {.sanitize = options.sanitize, .memory_limit = options.memory_limit}) {
    signals.watch(bench.device());
  }

  SignalWatch signals;
  conformance::DeviceChoice choice;
  conformance::Bench bench;
};

class TensorDevice {
 public:
  // Takes those of the options that describe a device.
  TensorDevice(const NpuConfig& config, const conformance::RunOptions& options)
      : watched_(std::make_shared<WatchedDevice>(config, options)),
        launch_{.memory_mode = options.memory_mode, .cycle_limit = options.cycle_limit} {}

  Device& device() { return watched_->bench.device(); }
  std::string npu() { return device().config().name(); }
  driver::Context make_context() {
    return driver::Context(std::shared_ptr<Device>(watched_, &device()),
                           {launch_.memory_mode, launch_.cycle_limit});
  }
  std::vector<Finding> take_findings() {
    Sanitizer* sanitizer = watched_->bench.sanitizer();
    if (sanitizer == nullptr)
      throw Error("the sanitizer is off; make the device with sanitize=True");
    return sanitizer->take_findings();
  }
  std::optional<sim::RtlReport> rtl_report() { return watched_->choice.rtl_report(); }
  void close() { watched_->choice.close_rtl(); }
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

void convert_trace(const std::string& from, const std::string& to, std::string_view form) {
  constexpr auto kForms = name_list("binary", "text", "listing");
  traces::convert(from, to, static_cast<traces::TraceForm>(index_of_name(kForms, form)));
}

}  // namespace

void bind_devices(py::module_& module) {
  using std::string;
  const py::class_<Device> opaque_device(module, "Device");
  LockedClass<TensorDevice>(module, "TensorDevice")
      .def(py::init<NpuConfig, conformance::RunOptions>(), Unlocked())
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
  module.def(
      "diff_traces", [](const string& a, const string& b) { return traces::diff(a, b); },
      Unlocked());
  module.def(
      "trace_streams", [](const string& path) { return traces::trace_streams(path); }, Unlocked());
  module.def("convert_trace", &convert_trace, Unlocked());
}

}  // namespace npusim::python
