#include <npusim/driver/command_builder.h>
#include <npusim/model/error.h>
#include <npusim/model/stream.h>

#include "tools/python/bindings/module.h"

namespace npusim::python {
namespace {

using driver::CommandBuilder;
using driver::Filter;
using driver::Schedule;
using driver::Task;

void bind_operation_parts(py::module_& module) {
  py::class_<FeatureMap>(module, "FeatureMap", "A tensor as the NPU addresses it, in bytes.")
      .def("__repr__", [](const FeatureMap& map) { return to_string(map); })
      .def_readwrite("dtype", &FeatureMap::type)
      .def_readwrite("layout", &FeatureMap::layout)
      .def_readwrite("shape", &FeatureMap::shape)
      .def_readwrite("zero_point", &FeatureMap::zero_point)
      .def_readwrite("width0", &FeatureMap::width0)
      .def_readwrite("height0", &FeatureMap::height0)
      .def_readwrite("height1", &FeatureMap::height1)
      .def_readwrite("tile_offsets", &FeatureMap::tile_offsets)
      .def_readwrite("stride_x", &FeatureMap::stride_x)
      .def_readwrite("stride_y", &FeatureMap::stride_y)
      .def_readwrite("stride_c", &FeatureMap::stride_c)
      .def_readwrite("axis_order", &FeatureMap::axis_order)
      .def_readwrite("mirror", &FeatureMap::mirror);
  py::class_<Window>(module, "Window", "The inputs of one output. Height and width are dilated.")
      .def_readwrite("height", &Window::height)
      .def_readwrite("width", &Window::width)
      .def_readwrite("stride_y", &Window::stride_y)
      .def_readwrite("stride_x", &Window::stride_x)
      .def_readwrite("dilation_y", &Window::dilation_y)
      .def_readwrite("dilation_x", &Window::dilation_x)
      .def_readwrite("pad_top", &Window::pad_top)
      .def_readwrite("pad_left", &Window::pad_left)
      .def_readwrite("pad_bottom", &Window::pad_bottom)
      .def_readwrite("pad_right", &Window::pad_right)
      .def_readwrite("upscale", &Window::upscale);
  py::class_<OperandScaling>(module, "OperandScaling", "How add and sub align their operands.")
      .def_readwrite("mode", &OperandScaling::mode)
      .def_readwrite("a", &OperandScaling::a)
      .def_readwrite("b", &OperandScaling::b)
      .def_readwrite("rounding", &OperandScaling::rounding)
      .def_readwrite("each", &OperandScaling::each);
  py::class_<Activation>(module, "Activation", "The output stage. Min and max are codes.")
      .def_readwrite("function", &Activation::function)
      .def_readwrite("range", &Activation::range)
      .def_readwrite("min", &Activation::min)
      .def_readwrite("max", &Activation::max)
      .def_readwrite("overflow", &Activation::overflow);
}

Filter make_filter(const Array& weights, const std::vector<std::int64_t>& bias,
                   const std::vector<Scale>& scales) {
  const Shape& shape = weights.shape;
  if (weights.type != DataType::Int16 || shape.size() != 4 || std::ssize(bias) != shape[0] ||
      scales.size() != bias.size()) {
    throw Error(
        "a filter takes [outputs, height, width, inputs] weights, and one bias and one "
        "scale for each output");
  }
  const std::vector<std::int64_t> values = weights.integers();
  std::vector<driver::ChannelScale> channels;
  channels.reserve(bias.size());
  for (std::size_t i = 0; i < bias.size(); ++i) channels.push_back({bias[i], scales[i]});
  const Shape3 taps{static_cast<int>(shape[1]), static_cast<int>(shape[2]),
                    static_cast<int>(shape[3])};
  return {taps, {values.begin(), values.end()}, std::move(channels)};
}

void set_table(Task& task, const Array& table) {
  const int size = element_bytes(table.type);
  if (is_float(table.type) || table.type == DataType::Bool || size > 4 || table.size() < 256) {
    throw Error(
        "a table holds 256 or more codes of the output's type, or 512 pairs of int16, not " +
        std::to_string(table.size()) + " of " + std::string(to_string(table.type)));
  }
  task.table = table.bytes;
}

void bind_task(py::module_& module) {
  py::class_<KernelOperation>(module, "Operation", "One convolution, pool or elementwise command.")
      .def("__repr__", [](const KernelOperation& op) { return to_string(Command(op)); })
      .def_readwrite("kind", &KernelOperation::kind)
      .def_readwrite("ifm", &KernelOperation::ifm)
      .def_readwrite("ifm2", &KernelOperation::ifm2)
      .def_readwrite("ifm2_scalar", &KernelOperation::ifm2_scalar)
      .def_readwrite("swap_operands", &KernelOperation::swap_operands)
      .def_readwrite("ofm", &KernelOperation::ofm)
      .def_readwrite("window", &KernelOperation::window)
      .def_readwrite("accumulator_bits", &KernelOperation::accumulator_bits)
      .def_readwrite("ofm_scale", &KernelOperation::ofm_scale)
      .def_readwrite("rounding", &KernelOperation::rounding)
      .def_readwrite("operand_scaling", &KernelOperation::operand_scaling)
      .def_readwrite("activation", &KernelOperation::activation)
      .def_readwrite("ifm_scalar", &KernelOperation::ifm_scalar)
      .def_readwrite("accumulator_start", &KernelOperation::accumulator_start)
      .def_readwrite("resize_y", &KernelOperation::resize_y)
      .def_readwrite("resize_x", &KernelOperation::resize_x);
  py::class_<Schedule>(module, "Schedule", "How an operation is cut up. It never changes values.")
      .def(py::init<>())
      .def("__repr__", [](const Schedule& schedule) { return to_string(schedule); })
      .def_readwrite("block", &Schedule::block)
      .def_readwrite("weight_order", &Schedule::weight_order)
      .def_readwrite("stripe_height", &Schedule::stripe_height)
      .def_readwrite("slice_depth", &Schedule::slice_depth)
      .def_readwrite("prefetch", &Schedule::prefetch);
  py::class_<Filter>(module, "Filter").def(py::init(&make_filter));
  py::class_<Task>(module, "Task", "An operation with its weights, table and schedule.")
      .def("__repr__", [](const Task& task) { return to_string(task); })
      .def_readwrite("operation", &Task::operation)
      .def_readwrite("schedule", &Task::schedule)
      .def_readwrite("filter", &Task::filter)
      .def("set_table", &set_table, "Sets the entries that the activation 'table' looks up.");
}

}  // namespace

void bind_commands(py::module_& module) {
  bind_operation_parts(module);
  bind_task(module);
  LockedClass<CommandBuilder>(module, "CommandBuilder")
      .def(py::init<const driver::Context&>(), Locked())
      .def("feature_map", &CommandBuilder::feature_map, Locked())
      .def("task", &CommandBuilder::task, Locked())
      .def("add", &CommandBuilder::add, Locked())
      .def("dma", &CommandBuilder::dma, Locked())
      .def("gather", &CommandBuilder::gather, Locked())
      .def("scatter", &CommandBuilder::scatter, Locked())
      .def("copy", &CommandBuilder::copy, Locked())
      .def("submit", &CommandBuilder::submit, OnDevice());
  module.def("scale_of", &driver::scale_of);
  module.def("assemble",
             [](const NpuConfig& npu, std::string_view listing) { return assemble(npu, listing); });
  module.def("disassemble", [](const NpuConfig& npu, const std::vector<std::uint32_t>& words) {
    return disassemble(npu, words);
  });
}

}  // namespace npusim::python
