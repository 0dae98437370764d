#include "driver/graph/node_checks.h"

#include <fmt/format.h>
#include <npusim/model/error.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "driver/graph/views.h"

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

bool broadcasts_to_shape(const Shape& from, const Shape& to) {
  return from.size() <= to.size() && std::equal(from.rbegin(), from.rend(), to.rbegin(),
                                                [](std::int64_t size, std::int64_t whole) {
                                                  return size == 1 || size == whole;
                                                });
}

// Each method tells whether the operands' shapes give the node's.
class CallShapes {
 public:
  CallShapes(const Graph& graph, const Node& node) : call_(node.call), output_(node.shape) {
    inputs_.reserve(node.operands.size());
    for (const NodeId operand : node.operands) inputs_.push_back(graph.node(operand).shape);
  }

  void check() const {
    if (fit()) return;
    std::string shapes;
    for (const Shape& shape : inputs_) shapes += (shapes.empty() ? "" : ", ") + shape_string(shape);
    if (call_.weights) shapes += " and weights " + shape_string(call_.weights->values().shape);
    throw Error(fmt::format("with its attributes, operands {} do not give shape {}", shapes,
                            shape_string(output_)));
  }

 private:
  bool fit() const {
    switch (call_.kind) {
      case CallKind::Pad:
        return pad();
      case CallKind::Concat:
        return concat();
      case CallKind::Conv:
        return conv();
      case CallKind::Linear:
        return linear();
      case CallKind::Matmul:
        return matmul();
      case CallKind::MaxPool:
      case CallKind::AveragePool:
        return windows(call_.kernel.height, call_.kernel.width) && inputs_[0][3] == output_[3];
      case CallKind::Mean:
      case CallKind::Sum:
        return reduction();
      case CallKind::Requantize:
      case CallKind::Tanh:
      case CallKind::Sigmoid:
      case CallKind::LeakyRelu:
        return inputs_[0] == output_;
      case CallKind::Copy:
      case CallKind::Fill:
      case CallKind::Add:
      case CallKind::Sub:
      case CallKind::Mul:
      case CallKind::Min:
      case CallKind::Max:
        break;
    }
    return std::ranges::all_of(
        inputs_, [&](const Shape& input) { return broadcasts_to_shape(input, output_); });
  }

  bool pad() const {
    Shape shape = inputs_[0];
    if (call_.pad_before.size() != shape.size() || call_.pad_after.size() != shape.size()) {
      return false;
    }
    for (std::size_t dim = 0; dim < shape.size(); ++dim) {
      for (const std::int64_t count : {call_.pad_before[dim], call_.pad_after[dim]}) {
        if (count < 0 || count > INT32_MAX) return false;
        shape[dim] += count;
      }
    }
    return shape == output_;
  }

  bool concat() const {
    if (call_.axes.size() != 1 || call_.axes[0] < 0 || call_.axes[0] >= std::ssize(output_)) {
      return false;
    }
    const int axis = call_.axes[0];
    std::int64_t total = 0;
    for (Shape shape : inputs_) {
      if (shape.size() != output_.size()) return false;
      total += std::exchange(shape[axis], output_[axis]);
      if (shape != output_) return false;
    }
    return total == output_[axis];
  }

  bool windows(std::int64_t height, std::int64_t width) const {
    const Shape& input = inputs_[0];
    if (input.size() != 4 || output_.size() != 4 || input[0] != output_[0]) return false;
    const auto axis_fits = [&](int dim, std::int64_t taps, int stride, int dilation, int before,
                               int after) {
      return taps > 0 && stride > 0 && dilation > 0 && before >= 0 && after >= 0 &&
             (output_[dim] == 0 ||
              (output_[dim] - 1) * stride + (taps - 1) * dilation < input[dim] + before + after);
    };
    const Padding& padding = call_.padding;
    return axis_fits(1, height, call_.stride.height, call_.dilation.height, padding.top,
                     padding.bottom) &&
           axis_fits(2, width, call_.stride.width, call_.dilation.width, padding.left,
                     padding.right);
  }

  bool conv() const {
    const Shape& weights = call_.weights->values().shape;
    return weights.size() == 4 && windows(weights[1], weights[2]) && call_.groups > 0 &&
           weights[0] == output_[3] && weights[0] % call_.groups == 0 &&
           weights[3] * call_.groups == inputs_[0][3];
  }

  bool linear() const {
    const Shape& weights = call_.weights->values().shape;
    Shape shape = inputs_[0];
    if (weights.size() != 2 || shape.empty() || shape.back() != weights[1]) return false;
    shape.back() = weights[0];
    return shape == output_;
  }

  bool matmul() const {
    Shape a = inputs_[0];
    Shape b = inputs_[1];
    if (a.size() < 2 || b.size() < 2 || a.back() != b[b.size() - 2]) return false;
    a.back() = b.back();
    b[b.size() - 2] = a[a.size() - 2];
    return broadcasts_to_shape(a, output_) && broadcasts_to_shape(b, output_) &&
           std::equal(a.end() - 2, a.end(), output_.end() - 2);
  }

  bool reduction() const {
    Shape kept = inputs_[0];
    Shape dropped = kept;
    int limit = static_cast<int>(kept.size());
    for (auto axis = call_.axes.rbegin(); axis != call_.axes.rend(); limit = *axis++) {
      if (*axis < 0 || *axis >= limit) return false;
      kept[*axis] = 1;
      dropped.erase(dropped.begin() + *axis);
    }
    return output_ == kept || output_ == dropped;
  }

  const Call& call_;
  const Shape& output_;
  std::vector<Shape> inputs_;
};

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
  if (call.clamp_min > call.clamp_max) {
    throw Error(fmt::format("its clamp from {} to {} is empty", call.clamp_min, call.clamp_max));
  }
  const std::size_t table_bytes = element_bytes(node.type) == 1 ? 256 : 2048;
  if (!call.table.empty() && call.table.size() != table_bytes) {
    throw Error(fmt::format("its table has {} bytes, not {}", call.table.size(), table_bytes));
  }
}

void check_call_node(const Graph& graph, const Node& node) {
  const Call& call = node.call;
  const bool weighted = call.kind == CallKind::Conv || call.kind == CallKind::Linear;
  if (weighted != call.weights.has_value()) {
    throw Error(weighted ? "it has no weights" : "it takes no weights");
  }
  if (!only_moves(call.kind) || call.kind == CallKind::Concat) check_call_arithmetic(graph, node);
  CallShapes(graph, node).check();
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

bool call_takes_operand_count(CallKind kind, std::size_t count) {
  switch (kind) {
    case CallKind::Fill:
      return count == 0;
    case CallKind::Concat:
      return count > 0;
    case CallKind::Matmul:
    case CallKind::Add:
    case CallKind::Sub:
    case CallKind::Mul:
    case CallKind::Min:
    case CallKind::Max:
      return count == 2;
    case CallKind::Copy:
    case CallKind::Pad:
    case CallKind::Requantize:
    case CallKind::Tanh:
    case CallKind::Sigmoid:
    case CallKind::LeakyRelu:
    case CallKind::Conv:
    case CallKind::Linear:
    case CallKind::MaxPool:
    case CallKind::AveragePool:
    case CallKind::Mean:
    case CallKind::Sum:
      break;
  }
  return count == 1;
}

}  // namespace

bool takes_operand_count(const Op& op, std::size_t count) {
  if (const auto* kind = std::get_if<CallKind>(&op)) return call_takes_operand_count(*kind, count);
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
