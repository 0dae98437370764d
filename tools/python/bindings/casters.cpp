#include "tools/python/bindings/casters.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <npusim/model/error.h>

#include <algorithm>

#include "tools/python/bindings/threads.h"

namespace npusim::python {

Array array_from_python(py::handle object) {
  const NativeCall call;
  const py::object dense = py::module_::import("npusim._arrays").attr("dense_array")(object);
  const auto type = dense.attr("dtype").attr("name").cast<DataType>();
  const py::buffer_info view = py::buffer(dense).request();
  Array array = Array::zeros(type, Shape(view.shape.begin(), view.shape.end()));
  std::copy_n(static_cast<const std::uint8_t*>(view.ptr), array.bytes.size(), array.bytes.data());
  return array;
}

py::object array_to_python(const Array& array) {
  const NativeCall call;
  py::object result = py::module_::import("numpy").attr("empty")(array.shape, array.type);
  const py::buffer_info view = py::buffer(result).request(/*writable=*/true);
  std::copy_n(array.bytes.data(), array.bytes.size(), static_cast<std::uint8_t*>(view.ptr));
  return result;
}

py::str text_to_python(std::string_view text) {
  return py::bytes(text).attr("decode")("utf-8", "backslashreplace");
}

std::size_t index_of_name(std::span<const std::string_view> names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    throw Error(fmt::format("'{}' is not one of {}", name, fmt::join(names, ", ")));
  }
  return found - names.begin();
}

}  // namespace npusim::python
