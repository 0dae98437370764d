#include <npusim/driver/context.h>
#include <npusim/driver/kernels.h>
#include <npusim/driver/tensor.h>

#include "tools/python/bindings/module.h"

namespace npusim::python {
namespace {

using driver::Context;
using driver::Output;
using driver::Quantizer;
using driver::Tensor;
using driver::Weights;

void bind_quantizer(py::module_& module) {
  py::class_<Quantizer>(module, "Quantizer")
      .def_static("per_tensor", &Quantizer::per_tensor)
      .def_static("per_channel", &Quantizer::per_channel)
      .def("is_per_channel", &Quantizer::is_per_channel)
      .def("axis", &Quantizer::axis)
      .def("scales", &Quantizer::scales)
      .def("zero_points", &Quantizer::zero_points);
  module.def("quantize", &driver::quantize);
  module.def("dequantize", &driver::dequantize);
}

py::dict descriptor_fields(const Tensor& tensor) {
  const StorageDescriptor& descriptor = tensor.descriptor();
  py::dict fields;
  fields["name"] = descriptor.name;
  fields["address"] = descriptor.range.begin;
  fields["nbytes"] = descriptor.range.size();
  fields["dtype"] = py::module_::import("numpy").attr("dtype")(descriptor.type);
  fields["format"] = descriptor.format;
  fields["shape"] = py::tuple(py::cast(descriptor.shape));
  fields["physical_shape"] = py::tuple(py::cast(descriptor.padded_shape));
  fields["physical_strides"] = py::tuple(py::cast(descriptor.strides));
  return fields;
}

void bind_tensor(py::module_& module) {
  LockedClass<Tensor> bound(module, "Tensor");
  bind_tensor_calls(module, bound);
  bound
      .def(
          "describe", [](const Tensor& tensor) { return to_string(tensor); }, Locked())
      .def("dtype", &Tensor::dtype, Locked())
      .def(
          "quantizer", [](const Tensor& tensor) { return tensor.quantizer(); }, Locked())
      .def("shape", &Tensor::shape, Locked())
      .def("strides", &Tensor::strides, Locked())
      .def("storage_offset", &Tensor::storage_offset, Locked())
      .def("is_contiguous", &Tensor::is_contiguous, Locked())
      .def("descriptor", &descriptor_fields, Locked())
      .def("matches_descriptor", &Tensor::matches_descriptor, Locked())
      .def("storage_id", &Tensor::storage_id, Locked())
      .def("aliases", &Tensor::aliases, Locked())
      .def("overlaps", &Tensor::overlaps, Locked())
      .def("view", &Tensor::view, Locked())
      .def("as_strided", &Tensor::as_strided, Locked())
      .def("transpose", &Tensor::transpose, Locked())
      .def("t", &Tensor::t, Locked())
      .def("permute", &Tensor::permute, Locked())
      .def("slice", &Tensor::slice, Locked())
      .def("narrow", &Tensor::narrow, Locked())
      .def("select", &Tensor::select, Locked())
      .def("expand", &Tensor::expand, Locked())
      .def("squeeze_all", py::overload_cast<>(&Tensor::squeeze, py::const_), Locked())
      .def("squeeze", py::overload_cast<int>(&Tensor::squeeze, py::const_), Locked())
      .def("unsqueeze", &Tensor::unsqueeze, Locked())
      .def("with_quantizer", &Tensor::with_quantizer, Locked())
      .def("physical", &Tensor::physical, Locked())
      .def("reshape", &Tensor::reshape, OnDevice())
      .def("reshape_tvm", &Tensor::reshape_tvm, OnDevice())
      .def("flatten", &Tensor::flatten, OnDevice())
      .def("ravel", &Tensor::ravel, OnDevice())
      .def("contiguous", &Tensor::contiguous, OnDevice())
      .def("to_format", &Tensor::to_format, OnDevice())
      .def("clone", &Tensor::clone, OnDevice())
      .def("empty_like", &Tensor::empty_like, OnDevice())
      .def("flip", &Tensor::flip, OnDevice())
      .def("int_repr", &Tensor::int_repr, OnDevice())
      .def("copy_", py::overload_cast<const Tensor&>(&Tensor::copy_, py::const_), OnDevice())
      .def("upload", py::overload_cast<const Array&>(&Tensor::copy_, py::const_), OnDevice())
      .def("fill_", &Tensor::fill_, OnDevice())
      .def("download", &Tensor::download, OnDevice())
      .def("dequantize", &Tensor::dequantize, OnDevice());
}

py::dict statistics_fields(const Context& context) {
  const driver::ContextStatistics statistics = context.statistics();
  py::dict fields;
  fields["streams"] = statistics.streams;
  fields["kernel_operations"] = statistics.kernel_operations;
  fields["dma_operations"] = statistics.dma_operations;
  fields["cycles"] = statistics.cycles;
  fields["uploaded_bytes"] = statistics.uploaded_bytes;
  fields["downloaded_bytes"] = statistics.downloaded_bytes;
  fields["live_storages"] = statistics.live_storages;
  fields["live_bytes"] = statistics.live_bytes;
  fields["reserved_bytes"] = statistics.reserved_bytes;
  return fields;
}

void bind_context(py::module_& module) {
  LockedClass<Context>(module, "Context")
      .def("empty", &Context::empty, Locked())
      .def("empty_strided", &Context::empty_strided, Locked())
      .def("upload", &Context::upload, OnDevice())
      .def("quantize", &Context::quantize, OnDevice())
      .def("statistics", &statistics_fields, Locked())
      .def("last_stream", &Context::last_stream, Locked());
}

void bind_kernel_options(py::module_& module) {
  using driver::Padding;
  using driver::Size2;
  LockedClass<Output>(module, "Output")
      .def(py::init<std::optional<Quantizer>, std::optional<DataType>, driver::Clamp,
                    std::optional<Array>, std::optional<Tensor>>());
  py::class_<Weights>(module, "Weights").def(py::init<Array, Quantizer, std::optional<Array>>());
  py::class_<driver::ConvOptions>(module, "ConvOptions")
      .def(py::init<Size2, Padding, Size2, int>());
  py::class_<driver::PoolOptions>(module, "PoolOptions")
      .def(py::init<std::optional<Size2>, Padding, Size2, bool, bool>());
  LockedClass<driver::BagOptions>(module, "BagOptions")
      .def(py::init<driver::BagMode, bool, std::optional<Tensor>, std::optional<Tensor>>());
}

driver::Mlp make_mlp(const std::vector<Weights>& weights, const std::vector<Output>& outputs) {
  std::vector<driver::Mlp::Layer> layers;
  layers.reserve(weights.size());
  for (std::size_t i = 0; i < weights.size(); ++i) layers.push_back({weights[i], outputs.at(i)});
  return driver::Mlp(std::move(layers));
}

void bind_kernels(py::module_& module) {
  using namespace driver;
  using Bias = const std::optional<Tensor>&;
  module.def("identity", &identity, OnDevice());
  module.def("tanh", &driver::tanh, OnDevice());
  module.def("sigmoid", &sigmoid, OnDevice());
  module.def("hard_swish", &hard_swish, OnDevice());
  module.def("leaky_relu", &leaky_relu, OnDevice());
  module.def("reshape", &reshape, OnDevice());
  module.def("strided_slice", &strided_slice, OnDevice());
  module.def("concat", &concat, OnDevice());
  module.def("pad", &pad, OnDevice());
  module.def(
      "conv2d",
      py::overload_cast<const Tensor&, const Tensor&, Bias, const ConvOptions&, const Output&>(
          &conv2d),
      OnDevice());
  module.def(
      "conv2d_prepared",
      py::overload_cast<const Tensor&, const Weights&, const ConvOptions&, const Output&>(&conv2d),
      OnDevice());
  module.def("conv2d_nchwc", &conv2d_nchwc, OnDevice());
  module.def("depthwise_conv2d", &depthwise_conv2d, OnDevice());
  module.def("linear",
             py::overload_cast<const Tensor&, const Tensor&, Bias, const Output&>(&linear),
             OnDevice());
  module.def("linear_prepared",
             py::overload_cast<const Tensor&, const Weights&, const Output&>(&linear), OnDevice());
  module.def("matmul", &matmul, OnDevice());
  module.def("max_pool2d", &max_pool2d, OnDevice());
  module.def("avg_pool2d", &avg_pool2d, OnDevice());
  module.def("adaptive_avg_pool2d", &adaptive_avg_pool2d, OnDevice());
  module.def("mean", &mean, OnDevice());
  module.def("add", &add, OnDevice());
  module.def("sub", &sub, OnDevice());
  module.def("mul", &mul, OnDevice());
  module.def("minimum", &minimum, OnDevice());
  module.def("maximum", &maximum, OnDevice());
  module.def("embedding_bag", &embedding_bag, OnDevice());
  module.def("interaction", &interaction, OnDevice());
  LockedClass<Mlp>(module, "Mlp").def(py::init(&make_mlp)).def("run", &Mlp::operator(), OnDevice());
}

}  // namespace

void bind_tensors(py::module_& module) {
  bind_quantizer(module);
  bind_tensor(module);
  bind_context(module);
  bind_kernel_options(module);
  bind_kernels(module);
}

}  // namespace npusim::python
