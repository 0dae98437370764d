#include "tools/python/bindings/module.h"

#include "tools/version/version.h"

namespace npusim::python {
namespace {

template <typename... Arguments>
void set_python_error(const char* name, std::string_view message, const Arguments&... more) {
  const py::object type = py::module_::import("npusim._errors").attr(name);
  PyErr_SetObject(type.ptr(), type(text_to_python(message), more...).ptr());
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): pybind11 fixes the signature.
void translate_exception(std::exception_ptr exception) {
  if (restore_signal_exception()) return;
  try {
    if (exception) std::rethrow_exception(exception);
  } catch (const driver::IndexError& error) {
    set_python_error("IndexingError", error.what());
  } catch (const Error& error) {
    set_python_error("Error", error.what());
  } catch (const DeviceFault& error) {
    const Fault& fault = error.fault();
    set_python_error("DeviceFault", error.what(), fault.kind, fault.offset, fault.command);
  }
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  py::register_local_exception_translator(&translate_exception);
  module.def("version", &cli::version);
  module.def("git_revision", &cli::git_revision);
  bind_process_hooks(module);
  bind_options(module);
  bind_results(module);
  bind_tensors(module);
  bind_training(module);
  bind_commands(module);
  bind_devices(module);
  bind_debugging(module);
  bind_models(module);
  bind_verbs(module);
  bind_sweep(module);
  bind_firmware(module);
  bind_graphs(module);
}

}  // namespace npusim::python
