#include <fmt/format.h>
#include <npusim/driver/graph.h>

#include <algorithm>
#include <array>

#include "driver/graph/node_checks.h"
#include "driver/graph/views.h"
#include "driver/lowering/call_kinds.h"
#include "model/base/errors.h"

namespace npusim::driver::graph {

std::string_view to_string(const Op& op) {
  static constexpr std::array<std::string_view, 5> kNames = {"input", "constant", "view",
                                                             "assemble", "call"};
  if (const CallKind* kind = std::get_if<CallKind>(&op)) return driver::to_string(*kind);
  return kNames.at(static_cast<std::size_t>(std::get<NodeKind>(op)));
}

Op op_from_name(std::string_view name) {
  constexpr int kNodeKinds = static_cast<int>(NodeKind::Call) + 1;
  std::string known;
  for (int i = 0; i < kNodeKinds + std::ssize(call_kinds()); ++i) {
    const Op op =
        i < kNodeKinds ? Op(static_cast<NodeKind>(i)) : Op(static_cast<CallKind>(i - kNodeKinds));
    if (to_string(op) == name) return op;
    known += fmt::format("{}{}", i == 0 ? "" : ", ", to_string(op));
  }
  throw Error(fmt::format("unknown operation '{}'; there are {}", name, known));
}

NodeId Graph::add(Node node) {
  const NodeId id = size();
  if (node.name.empty()) node.name = fmt::format("{}{}", to_string(node.op()), id);
  with_context(fmt::format("{} '{}'", to_string(node.op()), node.name),
               [&] { check_node(*this, node); });
  for (const NodeId operand : node.operands) ++uses_[operand];
  if (node.kind == NodeKind::Input) inputs_.push_back(id);
  nodes_.push_back(std::make_shared<const Node>(std::move(node)));
  uses_.push_back(0);
  return id;
}

NodeId Graph::add_input(DataType type, Shape shape, std::optional<Affine> quantization,
                        std::string name) {
  return add({NodeKind::Input, std::move(name), {}, type, std::move(shape), quantization});
}

NodeId Graph::add_constant(Array values, std::optional<Affine> quantization, std::string name) {
  Node constant = {NodeKind::Constant, std::move(name), {},
                   values.type,        values.shape,    quantization};
  constant.constant = std::make_shared<const Array>(std::move(values));
  return add(std::move(constant));
}

NodeId Graph::add_view(NodeId operand, Geometry view, std::string name) {
  const Node& base = node(operand);
  Node result = {NodeKind::View, std::move(name), {operand},
                 base.type,      view.shape,      base.quantization};
  result.geometries.push_back(std::move(view));
  return add(std::move(result));
}

NodeId Graph::add_call(Call call, std::vector<NodeId> operands, DataType type, Shape shape,
                       std::string name) {
  std::optional<Affine> quantization;
  const bool only_moves = !has_attribute(call.kind, "scales");
  if (call.kind == CallKind::Concat || (!only_moves && call.table.empty())) {
    quantization = call.output;
  } else if (only_moves && !operands.empty() && node(operands[0]).type == type) {
    quantization = node(operands[0]).quantization;
  }
  return add({NodeKind::Call, std::move(name), std::move(operands), type, std::move(shape),
              quantization, std::move(call)});
}

void Graph::add_output(NodeId id) {
  outputs_.push_back({id, node(id).name, node(id).quantization});
  ++uses_[id];
}

void Graph::add_stored_output(NodeId id, StoredLayout layout) {
  check_layout(layout, node(id).shape);
  add_output(id);
  outputs_.back().layout = std::move(layout);
}

const Node& Graph::node(NodeId id) const {
  if (id < 0 || id >= size()) {
    throw Error(fmt::format("there is no node {} in a graph of {}", id, size()));
  }
  return *nodes_[id];
}

int Graph::uses(NodeId id) const {
  node(id);
  return uses_[id];
}

int Graph::count(const Op& op) const {
  return static_cast<int>(std::ranges::count_if(
      nodes_, [&](const auto& each) { return each->op() == op || Op(each->kind) == op; }));
}

}  // namespace npusim::driver::graph
