// Binding the libraries' option and result structs by the names of their fields.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "conformance/check/wire.h"
#include "tools/python/bindings/casters.h"

namespace npusim::python {

// A class whose constructor sets any of its fields by keyword.
template <typename Struct>
py::class_<Struct> bind_keywords(py::module_& module, const char* name) {
  py::class_<Struct> bound(module, name);
  bound.def(py::init([](const py::kwargs& fields) {
    const py::object made = py::cast(Struct());
    for (const auto& [key, value] : fields) py::setattr(made, key, value);
    return made.cast<Struct>();
  }));
  return bound;
}

// Getters for a field or method that gives text, which need not be valid UTF-8.
template <typename Struct, typename Member>
auto text_of(Member Struct::*member) {
  return [member](const Struct& self) { return text_to_python(std::invoke(member, self)); };
}

template <typename Struct>
auto texts_of(std::vector<std::string> Struct::*member) {
  return [member](const Struct& self) {
    std::vector<py::str> texts;
    for (const std::string& text : self.*member) texts.push_back(text_to_python(text));
    return texts;
  };
}

template <typename Struct, typename Field>
auto setter_of(Field Struct::*member) {
  return [member](Struct& self, Field value) { self.*member = std::move(value); };
}

// So that the struct can travel to or from a cluster's worker.
template <typename Struct>
auto pickled() {
  return py::pickle([](const Struct& value) { return py::bytes(conformance::to_wire(value)); },
                    [](const py::bytes& bytes) {
                      Struct value;
                      conformance::from_wire(std::string(bytes), value);
                      return value;
                    });
}

}  // namespace npusim::python
