// The tensor calls beyond the basic views and copies.
#include <npusim/driver/operators.h>

#include <cstdint>
#include <variant>

#include "driver/operators/terms.h"
#include "tools/python/bindings/module.h"

namespace npusim::python {
namespace {

// pybind11 needs a variant that it can default-construct, and a copy of a tensor may be dropped
// only under the lock.
using PythonTerm = std::variant<std::int64_t, double, const driver::Tensor*>;

driver::Term term_of(PythonTerm term) {
  if (const auto* integer = std::get_if<std::int64_t>(&term)) return *integer;
  if (const auto* real = std::get_if<double>(&term)) return *real;
  return *std::get<const driver::Tensor*>(term);
}

}  // namespace

void bind_tensor_calls(py::module_& module, LockedClass<driver::Tensor>& tensor) {
  using namespace driver;
  tensor.def("mT", &Tensor::mT, Locked())
      .def("movedim", &Tensor::movedim, Locked())
      .def("diagonal", &Tensor::diagonal, Locked())
      .def("unfold", &Tensor::unfold, Locked())
      .def("unflatten", &Tensor::unflatten, Locked())
      .def("view_dtype", &Tensor::view_dtype, Locked())
      .def("split", &Tensor::split, Locked())
      .def("split_with_sizes", &Tensor::split_with_sizes, Locked())
      .def("chunk", &Tensor::chunk, Locked())
      .def("tensor_split", &Tensor::tensor_split, Locked())
      .def("tensor_split_at", &Tensor::tensor_split_at, Locked())
      .def("unbind", &Tensor::unbind, Locked())
      .def("as_strided_", &Tensor::as_strided_, Locked())
      .def("transpose_", &Tensor::transpose_, Locked())
      .def("t_", &Tensor::t_, Locked())
      .def("squeeze_", &Tensor::squeeze_, Locked())
      .def("unsqueeze_", &Tensor::unsqueeze_, Locked())
      .def("resize_", &Tensor::resize_, OnDevice())
      .def("place_", &Tensor::place_, Locked())
      .def("placement", &Tensor::placement, Locked())
      .def("repeat", &Tensor::repeat, OnDevice())
      .def("to", &Tensor::to, OnDevice())
      .def(
          "sum",
          [](const Tensor& self, const std::vector<int>& dims, bool keepdim) {
            return sum(as_numbers(self), dims, keepdim);
          },
          OnDevice())
      .def("index", &Tensor::index, OnDevice())
      .def("take_along_dim", &Tensor::take_along_dim, OnDevice())
      .def("index_put_",
           py::overload_cast<const Indices&, const Tensor&>(&Tensor::index_put_, py::const_),
           OnDevice())
      .def("index_upload",
           py::overload_cast<const Indices&, const Array&>(&Tensor::index_put_, py::const_),
           OnDevice());
  module.def(
      "calculate",
      [](PythonTerm a, Arithmetic operation, PythonTerm b) {
        return calculate(term_of(a), operation, term_of(b));
      },
      OnDevice());
  module.def(
      "calculate_",
      [](const Tensor& a, Arithmetic operation, PythonTerm b) {
        calculate_(a, operation, term_of(b));
      },
      OnDevice());
  module.def(
      "holds",
      [](const Tensor& a, Comparison comparison, PythonTerm b) {
        return holds(a, comparison, term_of(b));
      },
      OnDevice());
  module.def("matrix_product", &matrix_product, OnDevice());
  module.def("index_add_", &index_add_, OnDevice());
}

}  // namespace npusim::python
