// The parts of npusim._core. It is private: the modules in ../npusim add keywords, defaults and
// documentation, and `tools/dev stubs` writes its types to ../npusim/_core.pyi.
#pragma once

#include "tools/python/bindings/structs.h"
#include "tools/python/bindings/threads.h"

namespace npusim::python {

// A class must be bound before the functions whose signatures name it.
void bind_options(py::module_& module);
void bind_results(py::module_& module);
void bind_tensors(py::module_& module);
void bind_tensor_calls(py::module_& module, LockedClass<driver::Tensor>& tensor);
void bind_training(py::module_& module);
void bind_commands(py::module_& module);
void bind_devices(py::module_& module);
void bind_debugging(py::module_& module);
void bind_models(py::module_& module);
void bind_verbs(py::module_& module);
void bind_firmware(py::module_& module);
void bind_sweep(py::module_& module);
void bind_graphs(py::module_& module);

}  // namespace npusim::python
