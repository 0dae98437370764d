// The parts of npusim._core. It is private: the modules in ../npusim add keywords, defaults and
// documentation, and ../npusim/_core.pyi states its types.
#pragma once

#include "tools/python/bindings/casters.h"
#include "tools/python/bindings/threads.h"

namespace npusim {
struct Finding;
namespace driver {
struct Model;
}
}  // namespace npusim

namespace npusim::python {

py::list findings_to_python(const std::vector<Finding>& findings);
// Throws Error, naming the input that does not fit.
std::vector<Array> fit_inputs(const driver::Model& model, std::vector<Array> inputs,
                              std::vector<std::string>& notes);

void bind_tensors(py::module_& module);
void bind_commands(py::module_& module);
void bind_devices(py::module_& module);
void bind_models(py::module_& module);
void bind_suites(py::module_& module);
void bind_graphs(py::module_& module);

}  // namespace npusim::python
