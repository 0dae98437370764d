#include <npusim/driver/compiler.h>
#include <npusim/driver/files.h>
#include <npusim/sim/timed_device.h>

#include "tools/python/bindings/module.h"

namespace npusim::python {
namespace {

namespace graph = driver::graph;
using driver::Call;
using graph::Graph;
using graph::Node;
using graph::NodeId;
using graph::Pattern;

using Captures = decltype(graph::Match::captures);

void bind_call(py::module_& module) {
  py::class_<Call>(module, "Call", "The arithmetic of a node. Clamps and the fill are codes.")
      .def(py::init<>())
      .def_property(
          "kind", [](const Call& call) { return to_string(call.kind); },
          [](Call& call, std::string_view name) {
            const graph::Op op = graph::op_from_name(name);
            if (op.index() == 0) throw Error(std::string(name) + " is not a kind of call");
            call.kind = std::get<driver::CallKind>(op);
          })
      .def_readwrite("inputs", &Call::inputs)
      .def_readwrite("output", &Call::output)
      .def_readwrite("kernel", &Call::kernel)
      .def_readwrite("stride", &Call::stride)
      .def_readwrite("dilation", &Call::dilation)
      .def_readwrite("padding", &Call::padding)
      .def_readwrite("groups", &Call::groups)
      .def_readwrite("axes", &Call::axes)
      .def_readwrite("pad_before", &Call::pad_before)
      .def_readwrite("pad_after", &Call::pad_after)
      .def_readwrite("fill", &Call::fill)
      .def_readwrite("alpha", &Call::alpha)
      .def_readwrite("rounding", &Call::rounding)
      .def_readwrite("clamp_min", &Call::clamp_min)
      .def_readwrite("clamp_max", &Call::clamp_max)
      .def_readwrite("wide_min", &Call::wide_min)
      .def_readwrite("wide_max", &Call::wide_max)
      .def_readwrite("bounds", &Call::bounds)
      .def_readwrite("ceil_mode", &Call::ceil_mode)
      .def_readwrite("sources", &Call::sources)
      .def_readwrite("destinations", &Call::destinations)
      .def_readwrite("parameters", &Call::parameters)
      .def_readwrite("table", &Call::table);
}

void bind_node(py::module_& module) {
  py::class_<Node>(module, "Node", "One tensor of a graph, and how it is computed.")
      .def(py::init<>())
      .def_property_readonly("op", [](const Node& node) { return graph::to_string(node.op()); })
      .def_readwrite("name", &Node::name)
      .def_readwrite("operands", &Node::operands)
      .def_readwrite("dtype", &Node::type)
      .def_property(
          "shape", [](const Node& node) { return py::tuple(py::cast(node.shape)); },
          [](Node& node, const Shape& shape) { node.shape = shape; })
      .def_readwrite("quantization", &Node::quantization)
      .def_readwrite("call", &Node::call)
      .def_property_readonly("constant",
                             [](const Node& node) {
                               return node.constant ? array_to_python(*node.constant) : py::none();
                             })
      .def("attribute", &Node::attribute, "An attribute as numbers, or None if it has none such.");
  module.def("attribute_names", &graph::attribute_names);
}

std::vector<NodeId> output_nodes(const Graph& source) {
  std::vector<NodeId> nodes;
  nodes.reserve(source.outputs().size());
  for (const graph::GraphOutput& output : source.outputs()) nodes.push_back(output.node);
  return nodes;
}

Graph capture_calls(const std::vector<driver::Tensor>& inputs, const py::function& function) {
  // The function already holds the Python side of the inputs.
  return graph::capture(inputs, [&](const std::vector<driver::Tensor>& /*inputs*/) {
    return function().cast<std::vector<driver::Tensor>>();
  });
}

void bind_graph(py::module_& module) {
  py::class_<Graph>(module, "Graph")
      .def(py::init<>())
      .def("add", &Graph::add)
      .def("add_input", &Graph::add_input)
      .def("add_constant", &Graph::add_constant)
      .def("add_output", &Graph::add_output)
      .def("size", &Graph::size)
      .def("node", &Graph::node, py::return_value_policy::copy)
      .def("inputs", &Graph::inputs)
      .def("outputs", &output_nodes)
      .def("uses", &Graph::uses)
      .def("count", [](const Graph& self,
                       std::string_view op) { return self.count(graph::op_from_name(op)); })
      .def("text", [](const Graph& self) { return to_string(self); })
      .def("dot", &graph::to_dot);
  module.def("capture", &capture_calls, Locked());
  module.def("import_tflite", py::overload_cast<const std::string&>(&graph::import_tflite),
             Unlocked());
}

Pattern one_of_names(const std::vector<std::string>& names) {
  std::vector<graph::Op> ops;
  ops.reserve(names.size());
  for (const std::string& name : names) ops.push_back(graph::op_from_name(name));
  return Pattern::one_of(ops);
}

// Python code may keep what it is given, so it gets a graph of its own. Copies share their nodes.
graph::Rewrite make_rewrite(std::string name, Pattern pattern,
                            std::function<py::object(py::object, NodeId, Captures)> replace) {
  return {std::move(name), std::move(pattern),
          [replace = std::move(replace)](Graph& target, const graph::Match& match) {
            const py::gil_scoped_acquire acquire;
            const py::object copy = py::cast(Graph(target));
            const auto result = replace(copy, match.root, match.captures);
            target = copy.cast<const Graph&>();
            return result.cast<std::optional<NodeId>>();
          }};
}

std::pair<Graph, std::map<std::string, int>> rewrite_counting(
    const Graph& source, const std::vector<graph::Rewrite>& rewrites) {
  std::map<std::string, int> applied;
  Graph result = graph::rewrite(source, rewrites, &applied);
  return {std::move(result), std::move(applied)};
}

void bind_patterns(py::module_& module) {
  py::class_<graph::Match>(module, "Match")
      .def_readonly("root", &graph::Match::root)
      .def_readonly("captures", &graph::Match::captures);
  py::class_<Pattern>(module, "Pattern")
      .def_static("any", &Pattern::any)
      .def_static("placeholder", &Pattern::placeholder)
      .def_static("one_of", &one_of_names)
      .def("operands", &Pattern::operands)
      .def("capture", &Pattern::capture)
      .def("dtype", &Pattern::dtype)
      .def("shape", &Pattern::shape)
      .def("attribute", &Pattern::attribute)
      .def("single_use", &Pattern::single_use)
      .def("where",
           [](const Pattern& self, const std::function<bool(Graph, NodeId)>& check) {
             return self.where(check);
           })
      .def("either", [](const Pattern& a, const Pattern& b) { return a | b; })
      .def("match", &Pattern::match);
  py::class_<graph::Rewrite>(module, "Rewrite")
      .def(py::init(&make_rewrite))
      .def_readonly("name", &graph::Rewrite::name);
  module.def("fusions", &graph::fusions);
  module.def("rewrite", &rewrite_counting);
}

struct CompileTarget {
  graph::CompileOptions options;
  sim::System system;
};

CompileTarget make_target(const std::string& npu, const std::string& system,
                          const std::optional<std::string>& memory_mode, bool fuse,
                          std::vector<graph::Rewrite> rewrites, bool keep_formats) {
  CompileTarget target;
  target.options.keep_formats = keep_formats;
  target.options.npu = NpuConfig::from_name(npu);
  target.system = sim::System::load(system, target.options.npu);
  target.options.system = target.system.name;
  if (memory_mode) target.options.memory_mode = memory_mode_from_name(*memory_mode);
  target.options.fuse = fuse;
  target.options.rewrites = std::move(rewrites);
  return target;
}

graph::Compilation compile_graph(const Graph& source, const CompileTarget& target,
                                 const graph::TuningLog& log) {
  return graph::compile(source, target.options, log);
}

graph::TuningReport tune_graph(const Graph& source, const CompileTarget& target,
                               graph::TuningLog& log, int trials, std::uint64_t seed,
                               std::function<void(int, int)> progress) {
  const graph::TuneOptions options{
      .make_device = [&] { return sim::make_timed_device(target.options.npu, target.system); },
      .trials = trials,
      .seed = seed,
      .progress = std::move(progress)};
  const WithoutGil released;
  return graph::tune(source, target.options, options, log);
}

void bind_compiler_results(py::module_& module) {
  using graph::Compilation;
  using graph::PlannedOperation;
  using graph::TunedOperation;
  using graph::TuningReport;
  py::class_<PlannedOperation>(module, "PlannedOperation")
      .def_readonly("node", &PlannedOperation::node)
      .def_readonly("workload", &PlannedOperation::workload)
      .def_readonly("schedule", &PlannedOperation::schedule)
      .def_readonly("bricks", &PlannedOperation::bricks)
      .def_readonly("from_log", &PlannedOperation::from_log);
  py::class_<Compilation>(module, "Compilation")
      .def_property_readonly(
          "model",
          [](const Compilation& self) { return std::make_shared<driver::Model>(self.model); })
      .def_readonly("graph", &Compilation::graph)
      .def_readonly("operations", &Compilation::operations);
  py::class_<TunedOperation>(module, "TunedOperation")
      .def_readonly("node", &TunedOperation::node)
      .def_readonly("workload", &TunedOperation::workload)
      .def_readonly("space", &TunedOperation::space)
      .def_readonly("trials", &TunedOperation::trials)
      .def_readonly("exhaustive", &TunedOperation::exhaustive);
  py::class_<TuningReport>(module, "TuningReport")
      .def_readonly("untuned_cycles", &TuningReport::untuned_cycles)
      .def_readonly("tuned_cycles", &TuningReport::tuned_cycles)
      .def_readonly("operations", &TuningReport::operations);
}

void bind_compiler(py::module_& module) {
  py::class_<CompileTarget>(module, "CompileTarget")
      .def(py::init(&make_target), py::kw_only(), py::arg("npu"), py::arg("system"),
           py::arg("memory_mode"), py::arg("fuse"), py::arg("rewrites"), py::arg("keep_formats"));
  py::class_<graph::TuningLog>(module, "TuningLog")
      .def(py::init<>())
      .def_static("load", &graph::TuningLog::load)
      .def("save", &graph::TuningLog::save)
      .def("size", [](const graph::TuningLog& log) { return log.records().size(); });
  module.def("compile", &compile_graph, Unlocked());
  module.def("tune", &tune_graph);
  module.def("save_vela_raw", [](const driver::Model& model, const std::string& path) {
    driver::write_file(path, graph::to_vela_raw(model));
  });
}

}  // namespace

void bind_graphs(py::module_& module) {
  bind_call(module);
  bind_node(module);
  bind_graph(module);
  bind_patterns(module);
  bind_compiler_results(module);
  bind_compiler(module);
}

}  // namespace npusim::python
