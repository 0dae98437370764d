// The kernels on int32, those of transformers, and the training kernels.
#include <npusim/driver/training.h>

#include <array>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "driver/kernels/kernel_frame.h"
#include "tools/python/bindings/module.h"

namespace npusim::python {
namespace {

using driver::Output;
using driver::Tensor;
using OptionalTensor = std::optional<Tensor>;
using GradientTuple = std::tuple<OptionalTensor, OptionalTensor, OptionalTensor>;
namespace training = driver::training;

template <typename Enum, typename... Names>
Enum enumerator_named(std::string_view name, Names... names) {
  return static_cast<Enum>(index_of_name(name_list(names...), name));
}

Tensor resize_by_name(const Tensor& x, driver::Size2 size, const std::string& mode,
                      bool align_corners, const Output& output) {
  const auto named =
      enumerator_named<driver::ResizeMode>(mode, "nearest", "nearest-exact", "bilinear");
  return driver::resize(x, size, {named, align_corners}, output);
}

Tensor gelu_by_name(const Tensor& x, const std::string& approximate, const Output& output) {
  return driver::gelu(x, enumerator_named<driver::GeluForm>(approximate, "none", "tanh"), output);
}

void bind_further_kernels(py::module_& module) {
  using namespace driver;
  py::class_<Conv1dOptions>(module, "Conv1dOptions").def(py::init<int, int, int, int, int>());
  LockedClass<NormOptions>(module, "NormOptions")
      .def(py::init<int, OptionalTensor, OptionalTensor, double>());
  LockedClass<AttentionOptions>(module, "AttentionOptions")
      .def(py::init<OptionalTensor, bool, std::optional<float>>());
  module.def("cast", &driver::cast, OnDevice());
  module.def("compare_tensors", &driver::compare, OnDevice());
  module.def("sum", &driver::sum, OnDevice());
  module.def("softmax", &softmax, OnDevice());
  module.def("layer_norm", &layer_norm, OnDevice());
  module.def("rms_norm", &rms_norm, OnDevice());
  module.def("gelu", &gelu_by_name, OnDevice());
  module.def("attention", &attention, OnDevice());
  module.def("conv1d", &conv1d, OnDevice());
  module.def("conv_transpose2d", &conv_transpose2d, OnDevice());
  module.def("resize", &resize_by_name, OnDevice());
  module.def("gather", &gather, OnDevice());
  module.def("varies_in_graph", &varies_in_graph, Locked());
  module.def("mlp_activations", &Mlp::activations, OnDevice());
}

GradientTuple as_tuple(const training::LayerGradients& gradients) {
  return {gradients.input, gradients.weight, gradients.bias};
}

template <typename T>
std::array<T, 3> three_of(const std::vector<T>& items) {
  return {items.at(0), items.at(1), items.at(2)};
}

GradientTuple linear_gradients(const Tensor& x, const Tensor& grad, const Tensor& weight,
                               const std::vector<bool>& mask, const std::vector<Output>& outputs) {
  return as_tuple(training::linear_backward(x, grad, weight, three_of(mask), three_of(outputs)));
}

GradientTuple conv_gradients(const Tensor& x, const Tensor& grad, const Tensor& weight,
                             const driver::ConvOptions& options, const std::vector<bool>& mask,
                             const std::vector<Output>& outputs) {
  return as_tuple(
      training::conv2d_backward(x, grad, weight, options, three_of(mask), three_of(outputs)));
}

std::vector<GradientTuple> mlp_gradients(const driver::Mlp& mlp, const Tensor& x,
                                         const std::vector<Tensor>& activations,
                                         const Tensor& grad) {
  std::vector<GradientTuple> tuples;
  tuples.reserve(activations.size());
  for (const auto& layer : training::mlp_backward(mlp, x, activations, grad))
    tuples.push_back(as_tuple(layer));
  return tuples;
}

training::Parameter make_parameter(const driver::Context& context, const Array& reals, float reach,
                                   const std::string& precision, float largest_gradient) {
  return {context, reals, reach,
          enumerator_named<training::Precision>(precision, "int8", "int16", "mixed"),
          largest_gradient};
}

}  // namespace

void bind_training(py::module_& module) {
  using namespace training;
  bind_further_kernels(module);
  LockedClass<BagGradientOptions>(module, "BagGradientOptions")
      .def(py::init<driver::BagOptions, bool, OptionalTensor>());
  LockedClass<LambOptions>(module, "LambOptions")
      .def(py::init<double, double, double, double, OptionalTensor>());
  module.def("linear_backward", &linear_gradients, OnDevice());
  module.def("conv2d_backward", &conv_gradients, OnDevice());
  module.def("mlp_backward", &mlp_gradients, OnDevice());
  module.def("relu_backward", &relu_backward, OnDevice());
  module.def("max_pool2d_backward", &max_pool2d_backward, OnDevice());
  module.def("adaptive_avg_pool2d_backward", &adaptive_avg_pool2d_backward, OnDevice());
  module.def("embedding_bag_backward", &embedding_bag_backward, OnDevice());
  module.def("interaction_backward", &interaction_backward, OnDevice());
  module.def("packed_add_", &packed_add_, OnDevice());
  module.def("lamb_step_", &lamb_step_, OnDevice());
  module.def("set_auto_layout", &set_auto_layout, Locked());
  LockedClass<Parameter>(module, "Parameter")
      .def_static("make", &make_parameter, OnDevice())
      .def(
          "value", [](const Parameter& self) { return self.value(); }, Locked())
      .def(
          "master", [](const Parameter& self) { return self.master(); }, Locked())
      .def("add_", &Parameter::add_, OnDevice())
      .def("lamb_step_", &Parameter::lamb_step_, OnDevice());
}

}  // namespace npusim::python
