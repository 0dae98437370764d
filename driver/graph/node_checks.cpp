#include "driver/graph/node_checks.h"

#include <fmt/format.h>
#include <npusim/model/error.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "driver/graph/views.h"
#include "driver/lowering/call_kinds.h"

namespace npusim::driver::graph {
namespace {

void check_node_tensor(const Node& node) {
  if (node.type != DataType::Int8 && node.type != DataType::UInt8 && node.type != DataType::Int16 &&
      node.type != DataType::Int32) {
    throw Error(fmt::format("its type is {}, not int8, uint8, int16 or int32",
                            npusim::to_string(node.type)));
  }
  if (node.shape.size() > kMaxRank) {
    throw Error(fmt::format("its rank of {} exceeds the limit of {}", node.shape.size(), kMaxRank));
  }
  Shape without_zeros = node.shape;
  std::ranges::replace(without_zeros, 0, 1);
  if (element_count(without_zeros) * element_bytes(node.type) > INT32_MAX) {
    throw Error(fmt::format("its shape {} exceeds the limit of 2 GiB", shape_string(node.shape)));
  }
}

void check_node_affine(const Affine& affine, DataType type) {
  if (!std::isfinite(affine.scale) || affine.scale <= 0 || affine.zero_point < min_value(type) ||
      affine.zero_point > max_value(type)) {
    throw Error(fmt::format("scale {} and zero point {} are no quantization of {}", affine.scale,
                            affine.zero_point, npusim::to_string(type)));
  }
}

void check_call_shape(const Graph& graph, const Node& node) {
  std::vector<Shape> inputs;
  inputs.reserve(node.operands.size());
  for (const NodeId operand : node.operands) inputs.push_back(graph.node(operand).shape);
  std::string reason;
  try {
    const CallKindRow& row = row_of(node.call.kind);
    const Shape shape = row.shape({row.name, node.call, inputs, node.shape});
    if (shape == node.shape) return;
    reason = "they give " + shape_string(shape);
  } catch (const Error& error) {
    reason = error.what();
  }
  std::string shapes;
  for (const Shape& shape : inputs) shapes += (shapes.empty() ? "" : ", ") + shape_string(shape);
  if (node.call.weights)
    shapes += " and weights " + shape_string(node.call.weights->values().shape);
  throw Error(fmt::format("with its attributes, operands {} do not give shape {} ({})", shapes,
                          shape_string(node.shape), reason));
}

void check_call_arithmetic(const Graph& graph, const Node& node) {
  const Call& call = node.call;
  if (call.inputs.size() != node.operands.size()) {
    throw Error(fmt::format("it has {} operands, but scales for {}", node.operands.size(),
                            call.inputs.size()));
  }
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    check_node_affine(call.inputs[i], graph.node(node.operands[i]).type);
  }
  check_node_affine(call.output, node.type);
  for (const auto& [low, high] :
       {std::pair(call.clamp_min, call.clamp_max), std::pair(call.wide_min, call.wide_max)}) {
    if (low > high) throw Error(fmt::format("its clamp from {} to {} is empty", low, high));
  }
  const std::size_t table_bytes = element_bytes(node.type) == 1 ? 256 : 2048;
  if (!call.table.empty() && call.table.size() != table_bytes) {
    throw Error(fmt::format("its table has {} bytes, not {}", call.table.size(), table_bytes));
  }
}

void check_call_node(const Graph& graph, const Node& node) {
  const Call& call = node.call;
  const bool weighted = has_attribute(call.kind, "weights");
  if (weighted != call.weights.has_value()) {
    throw Error(weighted ? "it has no weights" : "it takes no weights");
  }
  if (has_attribute(call.kind, "scales")) check_call_arithmetic(graph, node);
  check_call_shape(graph, node);
}

void check_addressing_node(const Graph& graph, const Node& node) {
  if (node.geometries.size() != node.operands.size()) {
    throw Error("it needs one geometry for each operand");
  }
  const bool view = node.kind == NodeKind::View;
  for (std::size_t i = 0; i < node.operands.size(); ++i) {
    const Node& operand = graph.node(node.operands[i]);
    if (operand.type != node.type || node.geometries[i].shape != (view ? node : operand).shape) {
      throw Error(fmt::format("the type or the geometry of operand {} does not fit it", i));
    }
    check_view_bounds(node.geometries[i], element_count((view ? operand : node).shape));
  }
}

}  // namespace

bool takes_operand_count(const Op& op, std::size_t count) {
  if (const auto* kind = std::get_if<CallKind>(&op)) return row_of(*kind).operands.allows(count);
  if (op == Op(NodeKind::Call)) return true;
  if (op == Op(NodeKind::Assemble)) return count > 0;
  return count == (op == Op(NodeKind::Input) || op == Op(NodeKind::Constant) ? 0 : 1);
}

void check_node(const Graph& graph, const Node& node) {
  check_node_tensor(node);
  if (node.quantization) check_node_affine(*node.quantization, node.type);
  if (!takes_operand_count(node.op(), node.operands.size())) {
    throw Error(fmt::format("it cannot take {} operands", node.operands.size()));
  }
  if (node.layout) check_layout(*node.layout, node.shape);
  if (node.kind == NodeKind::Call) check_call_node(graph, node);
  if (node.kind == NodeKind::View || node.kind == NodeKind::Assemble) {
    check_addressing_node(graph, node);
  }
  if (node.kind == NodeKind::Constant &&
      (!node.constant || node.constant->type != node.type || node.constant->shape != node.shape ||
       std::ssize(node.constant->bytes) != element_count(node.shape) * element_bytes(node.type))) {
    throw Error("its values do not have its type and shape");
  }
}

}  // namespace npusim::driver::graph
