// Graphs of the driver's calls (docs/graphs.md).
#pragma once

#include <npusim/driver/call.h>
#include <npusim/driver/context.h>
#include <npusim/driver/tflite.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace npusim::driver::graph {

using NodeId = int;

enum class NodeKind {
  Input,
  Constant,
  View,      // a reshape, slice, transpose or broadcast of its operand
  Assemble,  // writes its operands into parts of one tensor, in order
  Call,
};

// What a node does. Calls go by their own kind.
using Op = std::variant<NodeKind, CallKind>;
std::string_view to_string(const Op& op);  // "view", "max-pool"
Op op_from_name(std::string_view name);    // throws Error

// Where the elements of a graph's input or output lie in a blocked format.
struct StoredLayout {
  Geometry geometry;
  Shape physical_shape;
};

// One tensor, and how it is computed. Its elements count in row-major order, wherever they lie.
struct Node {
  NodeKind kind = NodeKind::Call;
  std::string name;
  std::vector<NodeId> operands;
  DataType type = DataType::Int8;
  Shape shape;
  std::optional<Affine> quantization;  // for the reader: a call holds its own arithmetic

  Call call;
  std::shared_ptr<const Array> constant;
  // Of a view: one, which picks elements of the operand. Of an assemble: each operand's place.
  std::vector<Geometry> geometries;
  // The view's users read its operand's memory, or the assemble's operands are computed in their
  // places. Where that is impossible they are still copied.
  bool by_address = false;
  std::optional<StoredLayout> layout;  // of an input; see CompileOptions::keep_formats

  Op op() const { return kind == NodeKind::Call ? Op(call.kind) : Op(kind); }
  // An attribute as numbers, or nothing if this node has no such attribute.
  std::optional<std::vector<double>> attribute(std::string_view attribute_name) const;
};

// Every name that Node::attribute() knows.
std::vector<std::string_view> attribute_names();

struct GraphOutput {
  NodeId node = 0;
  std::string name;
  std::optional<Affine> quantization;
  std::optional<StoredLayout> layout;
};

// Nodes are numbered from 0, operands first, and never change once added. A refused call throws
// Error and changes nothing.
class Graph {
 public:
  // Checks the operands, types and shapes. An empty name is made up.
  NodeId add(Node node);
  NodeId add_input(DataType type, Shape shape, std::optional<Affine> quantization = {},
                   std::string name = {});
  NodeId add_constant(Array values, std::optional<Affine> quantization = {}, std::string name = {});
  NodeId add_view(NodeId operand, Geometry view, std::string name = {});
  NodeId add_call(Call call, std::vector<NodeId> operands, DataType type, Shape shape,
                  std::string name = {});
  void add_output(NodeId node);
  void add_stored_output(NodeId node, StoredLayout layout);

  int size() const { return static_cast<int>(nodes_.size()); }
  const Node& node(NodeId id) const;
  const std::vector<NodeId>& inputs() const { return inputs_; }
  const std::vector<GraphOutput>& outputs() const { return outputs_; }
  // How often the node is an operand or an output.
  int uses(NodeId id) const;
  int count(const Op& op) const;

 private:
  friend class Rewriter;

  std::vector<std::shared_ptr<const Node>> nodes_;
  std::vector<int> uses_;
  std::vector<NodeId> inputs_;
  std::vector<GraphOutput> outputs_;
};

std::string to_string(const Graph& graph);  // a line for each node
std::string to_dot(const Graph& graph);     // for Graphviz

// Runs `function` on the inputs, whose elements must all be distinct, and records the copies and
// kernels that lead to the tensors that it returns. Every other tensor that they read becomes a
// constant. Throws Error for a write that is no call, such as an upload.
using TensorFunction = std::function<std::vector<Tensor>(const std::vector<Tensor>& inputs)>;
Graph capture(const std::vector<Tensor>& inputs, const TensorFunction& function);

// Takes an int8 source model. Throws Error, with the operator's name, for what it cannot import.
Graph import_tflite(const tflite::Graph& source);
Graph import_tflite(const std::string& path);

}  // namespace npusim::driver::graph
