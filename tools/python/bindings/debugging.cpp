// What watches a device: the debugger and the profiler.
#include <npusim/conformance/profiler.h>
#include <npusim/model/debugger.h>

#include <functional>
#include <optional>
#include <string>

#include "tools/python/bindings/module.h"

namespace npusim::python {
namespace {

Debugger::Operand operand_named(std::string_view name) {
  constexpr auto kNames = name_list("ifm", "ifm2", "ofm", "accumulators", "weights", "scaling",
                                    "table", "source", "destination");
  return static_cast<Debugger::Operand>(index_of_name(kNames, name));
}

template <typename Result>
auto of_command(Result (*property)(const Command&)) {
  return [property](const Debugger& debugger) {
    const Command* command = debugger.command();
    return command != nullptr ? std::optional(property(*command)) : std::nullopt;
  };
}

}  // namespace

void bind_debugging(py::module_& module) {
  using When = Debugger::When;
  LockedClass<Debugger>(module, "Debugger")
      .def(py::init<Device&>(), py::keep_alive<1, 2>(), Locked())
      .def("detach", &Debugger::detach, Locked())
      .def("step", &Debugger::step, Locked())
      .def(
          "run_to",
          [](Debugger& self, const std::function<bool()>& wanted, bool after) {
            return self.run_to([&](const Command&) { return wanted(); },
                               after ? When::After : When::Before);
          },
          Locked())
      .def("restart", &Debugger::restart, Locked())
      .def("kind", of_command(&kind_name), Locked())
      .def("offset", of_command(&offset_of), Locked())
      .def(
          "operation",
          [](const Debugger& self) {
            const auto* op = std::get_if<KernelOperation>(self.command());
            return op != nullptr ? std::optional(*op) : std::nullopt;
          },
          Locked())
      .def(
          "has_run", [](const Debugger& self) { return self.when() == When::After; }, Locked())
      .def("stream", &Debugger::stream, Locked())
      .def(
          "fault", [](const Debugger& self) { return self.fault() ? self.fault()->message() : ""; },
          Locked())
      .def("registers", &Debugger::registers, Locked())
      .def(
          "operand",
          [](const Debugger& self, std::string_view name) {
            return self.operand(operand_named(name));
          },
          Locked())
      .def(
          "tensor_name",
          [](const Debugger& self, std::string_view name) {
            return text_to_python(self.tensor_name(operand_named(name)));
          },
          Locked())
      .def(
          "describe", [](const Debugger& self) { return text_to_python(self.describe()); },
          Locked());
  LockedClass<conformance::Profiler>(module, "Profiler")
      .def(py::init<Device&, std::string>(), py::keep_alive<1, 2>(), Locked())
      .def("detach", &conformance::Profiler::detach, Locked())
      .def("result", &conformance::Profiler::result, Locked());
}

}  // namespace npusim::python
