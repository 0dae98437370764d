#include <npusim/conformance/firmware.h>

#include <tuple>

#include "tools/python/bindings/module.h"

namespace npusim::python {
namespace {

using conformance::FirmwareOptions;
using conformance::FirmwareResult;

FirmwareResult run_image(
    FirmwareOptions options, const std::vector<std::tuple<std::string, std::uint64_t>>& loads,
    const std::vector<std::tuple<std::string, std::uint64_t, std::uint64_t>>& dumps,
    const py::object& write) {
  for (const auto& [file, address] : loads) options.loads.push_back({file, address});
  for (const auto& [file, address, bytes] : dumps) options.dumps.push_back({file, address, bytes});
  options.on_poll = check_signals;
  if (!write.is_none()) {
    options.on_output = [&](int /*uart*/, std::string_view text) {
      const py::gil_scoped_acquire held;
      write(py::bytes(text.data(), text.size()));
    };
  }
  const WithoutGil released;
  return conformance::run_firmware(options);
}

}  // namespace

void bind_firmware(py::module_& module) {
  bind_keywords<FirmwareOptions>(module, "FirmwareOptions")
      .def_readwrite("image", &FirmwareOptions::image)
      .def_readwrite("board", &FirmwareOptions::board)
      .def_readwrite("npu", &FirmwareOptions::npu)
      .def_readwrite("device", &FirmwareOptions::device)
      .def_readwrite("vector_table", &FirmwareOptions::vector_table)
      .def_readwrite("semihosting", &FirmwareOptions::semihosting)
      .def_readwrite("arguments", &FirmwareOptions::arguments)
      .def_readwrite("stop_at", &FirmwareOptions::stop_at)
      .def_readwrite("timeout_seconds", &FirmwareOptions::timeout_seconds)
      .def_readwrite("cpu_cycle_limit", &FirmwareOptions::cpu_cycle_limit)
      .def_readwrite("cycle_limit", &FirmwareOptions::cycle_limit)
      .def_readwrite("sanitize", &FirmwareOptions::sanitize)
      .def_readwrite("report", &FirmwareOptions::report)
      .def_readwrite("html", &FirmwareOptions::html)
      .def_readwrite("timeline", &FirmwareOptions::timeline)
      .def_readwrite("record", &FirmwareOptions::record);
  py::class_<FirmwareResult>(module, "FirmwareResult")
      .def_readonly("npu", &FirmwareResult::npu)
      .def_readonly("exit_code", &FirmwareResult::exit_code)
      .def_readonly("cpu_cycles", &FirmwareResult::cpu_cycles)
      .def_property_readonly("ending",
                             [](const FirmwareResult& self) { return to_string(self.ending); })
      .def_property_readonly("output", text_of(&FirmwareResult::output))
      .def("faulted", &FirmwareResult::faulted)
      .def("passed", &FirmwareResult::passed)
      .def("report_json", &FirmwareResult::report_json)
      .def("fault_message", text_of(&FirmwareResult::fault_message))
      .def("summary", text_of(&FirmwareResult::summary));
  module.def("run_firmware", &run_image);
}

}  // namespace npusim::python
