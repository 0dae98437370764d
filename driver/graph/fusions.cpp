// The built-in rewrites. None changes or drops a rounding step, so each keeps every bit.
#include <npusim/driver/pattern.h>

#include <algorithm>
#include <utility>

#include "driver/codegen/multiplier.h"
#include "driver/graph/views.h"
#include "driver/lowering/call_kinds.h"

namespace npusim::driver::graph {
namespace {

using Replacement = std::optional<NodeId>;

bool clamps_nothing(const Node& node) { return !lowering::limits_codes(node.call, node.type); }

bool keeps_type_and_shape(const Graph& graph, NodeId id) {
  const Node& node = graph.node(id);
  const Node& operand = graph.node(node.operands[0]);
  return node.type == operand.type && node.shape == operand.shape;
}

bool rescales_nothing(const Graph& graph, NodeId id) {
  const Node& node = graph.node(id);
  return std::ranges::all_of(
             node.operands,
             [&](NodeId operand) { return graph.node(operand).type == node.type; }) &&
         std::ranges::count(node.call.inputs, node.call.output) == std::ssize(node.operands);
}

// A concatenation ends in a clamp and a table too.
bool only_joins(const Graph& graph, NodeId id) {
  const Node& node = graph.node(id);
  return rescales_nothing(graph, id) && clamps_nothing(node) && node.call.table.empty();
}

// The index, counted from the lowest code, of a byte of an 8-bit table.
int table_index_of(std::uint8_t byte, DataType type) {
  return is_signed(type) ? byte ^ 0x80 : byte;
}

// What an 8-bit call's clamp and table make of a value.
std::uint8_t output_stage(const Call& call, DataType type, std::int64_t value) {
  const std::int64_t limited = std::clamp<std::int64_t>(value, call.clamp_min, call.clamp_max);
  const std::int64_t code = std::clamp(limited, min_value(type), max_value(type));
  return call.table.empty() ? code : call.table[code - min_value(type)];
}

bool maps_each_code_to_itself(const Graph& graph, NodeId id) {
  const Node& node = graph.node(id);
  const std::vector<std::uint8_t>& table = node.call.table;
  for (int index = 0; index < std::ssize(table); ++index) {
    if (table.size() != 256 || table_index_of(table[index], node.type) != index) return false;
  }
  return clamps_nothing(node);
}

// A clamp, a table or both, on codes as they are.
Pattern activation_of(const Pattern& operand) {
  return Pattern::op(CallKind::Requantize).where(rescales_nothing).operands({operand});
}

// The NPU's own tanh and sigmoid take the place of the table, and so may a task's activation.
bool takes_an_activation(const Graph& graph, NodeId id) {
  const Call& call = graph.node(id).call;
  if (call.kind == CallKind::Operation) return lowering::leaves_output_stage(*call.task);
  return call.kind != CallKind::Tanh && call.kind != CallKind::Sigmoid;
}

Pattern producer_with_table(bool has_table) {
  return Pattern::op(NodeKind::Call)
      .where(takes_an_activation)
      .attribute("table", {has_table ? 1.0 : 0.0})
      .single_use()
      .capture("producer");
}

// The producer, about to stand for the root as well.
Node merged_producer(const Graph& graph, const Match& match) {
  Node merged = graph.node(match["producer"]);
  merged.name = graph.node(match.root).name;
  merged.quantization = graph.node(match.root).quantization;
  return merged;
}

Rewrite drop_identity() {
  const Pattern x = Pattern::any().capture("x");
  const Pattern whole_view = Pattern::op(NodeKind::View).where([](const Graph& graph, NodeId id) {
    return is_one_run(graph.node(id).geometries[0]);
  });
  const Pattern moves = Pattern::one_of({CallKind::Copy, CallKind::Pad}) | whole_view |
                        Pattern::op(CallKind::Concat).where(only_joins);
  return {"identity",
          moves.operands({x}).where(keeps_type_and_shape) |
              activation_of(x).where(maps_each_code_to_itself),
          [](Graph&, const Match& match) -> Replacement { return match["x"]; }};
}

Rewrite fuse_activation() {
  return {"activation", activation_of(producer_with_table(false)),
          [](Graph& graph, const Match& match) -> Replacement {
            const Call& activation = graph.node(match.root).call;
            Node merged = merged_producer(graph, match);
            for (int* limit : {&merged.call.clamp_min, &merged.call.clamp_max}) {
              *limit = std::clamp(*limit, activation.clamp_min, activation.clamp_max);
            }
            for (std::int32_t* limit : {&merged.call.wide_min, &merged.call.wide_max}) {
              *limit = std::clamp(*limit, activation.wide_min, activation.wide_max);
            }
            merged.call.table = activation.table;
            // The hardware has no clamp before a 16-bit table.
            if (activation.table.size() > 256 && !clamps_nothing(merged)) return std::nullopt;
            return graph.add(std::move(merged));
          }};
}

// Only 8-bit tables compose: two interpolations are not one.
Rewrite fuse_tables() {
  const Pattern producer = producer_with_table(true);
  return {"table-after-table",
          activation_of(producer.dtype(DataType::Int8) | producer.dtype(DataType::UInt8)),
          [](Graph& graph, const Match& match) -> Replacement {
            const Call& second = graph.node(match.root).call;
            Node merged = merged_producer(graph, match);
            for (std::uint8_t& entry : merged.call.table) {
              entry = output_stage(second, merged.type,
                                   table_index_of(entry, merged.type) + min_value(merged.type));
            }
            return graph.add(std::move(merged));
          }};
}

// An 8-bit requantize has only 256 results, so as a table it can join the operation before it.
Rewrite tabulate_requantize() {
  const auto rescales_bytes = [](const Graph& graph, NodeId id) {
    return element_bytes(graph.node(id).type) == 1 && keeps_type_and_shape(graph, id) &&
           !rescales_nothing(graph, id);
  };
  return {
      "requantize-as-table",
      Pattern::op(CallKind::Requantize)
          .attribute("rounding", {static_cast<int>(Rounding::Double)})
          .where(rescales_bytes)
          .operands({producer_with_table(false) | producer_with_table(true)}),
      [](Graph& graph, const Match& match) -> Replacement {
        Node node = graph.node(match.root);
        const Call call = node.call;
        const Affine in = call.inputs[0];
        const Scale scale = requantization_scale(double{in.scale} / call.output.scale);
        node.call = {CallKind::Requantize, {in}, in};
        for (auto code = static_cast<int>(min_value(node.type)); code <= max_value(node.type);
             ++code) {
          const std::int64_t value = apply_scale(code - in.zero_point, scale);
          node.call.table.push_back(output_stage(call, node.type, value + call.output.zero_point));
        }
        return graph.add(std::move(node));
      }};
}

Replacement absorb_padding(Graph& graph, const Match& match) {
  static constexpr std::int64_t kMaxPad = 127;
  Node conv = graph.node(match.root);
  const Call& pad = graph.node(match["pad"]).call;
  if (pad.fill != conv.call.inputs[0].zero_point ||
      graph.node(match["x"]).type != graph.node(match["pad"]).type ||
      element_count(graph.node(match["x"]).shape) == 0 ||
      (pad.pad_before[0] | pad.pad_after[0] | pad.pad_before[3] | pad.pad_after[3]) != 0) {
    return std::nullopt;
  }
  // The hardware pads by itself only while every window holds some of the input.
  const Shape& weights = conv.call.weights->values().shape;
  const auto absorb = [](int& side, std::int64_t more, std::int64_t taps, int dilation) {
    if (more > 0 && side + more > std::min((taps - 1) * dilation, kMaxPad)) return false;
    side += static_cast<int>(more);
    return true;
  };
  Padding& padding = conv.call.padding;
  const Size2& dilation = conv.call.dilation;
  if (!absorb(padding.top, pad.pad_before[1], weights[1], dilation.height) ||
      !absorb(padding.bottom, pad.pad_after[1], weights[1], dilation.height) ||
      !absorb(padding.left, pad.pad_before[2], weights[2], dilation.width) ||
      !absorb(padding.right, pad.pad_after[2], weights[2], dilation.width)) {
    return std::nullopt;
  }
  conv.operands = {match["x"]};
  return graph.add(std::move(conv));
}

Rewrite fuse_padding() {
  const Pattern pad = Pattern::op(CallKind::Pad)
                          .single_use()
                          .capture("pad")
                          .operands({Pattern::any().capture("x")});
  return {"padding", Pattern::op(CallKind::Conv).operands({pad}), absorb_padding};
}

// A product that is not rescaled is the same from narrow operands, which are cheaper to read.
Rewrite drop_widening_casts() {
  return {"casts", Pattern::op(CallKind::Matmul).dtype(DataType::Int32),
          [](Graph& graph, const Match& match) -> Replacement {
            Node product = graph.node(match.root);
            const Call& call = product.call;
            if (call.inputs[0].scale * call.inputs[1].scale != call.output.scale)
              return std::nullopt;
            for (std::size_t i = 0; i < 2; ++i) {
              const Node& cast = graph.node(product.operands[i]);
              if (cast.op() != Op(CallKind::Cast) || cast.type != DataType::Int32) continue;
              const DataType source = graph.node(cast.operands[0]).type;
              const int zero_point = call.inputs[i].zero_point;
              if (zero_point < min_value(source) || zero_point > max_value(source)) continue;
              product.operands[i] = cast.operands[0];
            }
            if (product.operands == graph.node(match.root).operands) return std::nullopt;
            return graph.add(std::move(product));
          }};
}

Rewrite merge_views() {
  const Pattern view = Pattern::op(NodeKind::View);
  return {"view-of-view", view.operands({view.capture("inner")}),
          [](Graph& graph, const Match& match) -> Replacement {
            const Node& inner = graph.node(match["inner"]);
            Node outer = graph.node(match.root);
            std::optional<Geometry> both = compose_views(inner.geometries[0], outer.geometries[0]);
            if (!both) return std::nullopt;
            outer.operands = inner.operands;
            outer.geometries = {std::move(*both)};
            return graph.add(std::move(outer));
          }};
}

Rewrite concat_in_place() {
  return {"concat", Pattern::op(CallKind::Concat).where(only_joins),
          [](Graph& graph, const Match& match) -> Replacement {
            Node node = graph.node(match.root);
            const int axis = std::exchange(node.call, {}).axes[0];
            node.kind = NodeKind::Assemble;
            node.by_address = true;
            Geometry place = row_major(node.shape);
            for (const NodeId operand : node.operands) {
              place.shape = graph.node(operand).shape;
              node.geometries.push_back(place);
              place.offset += place.shape[axis] * place.strides[axis];
            }
            return graph.add(std::move(node));
          }};
}

Rewrite fold_into_addressing() {
  return {"addressing",
          Pattern::one_of({NodeKind::View, NodeKind::Assemble}).attribute("by_address", {0}),
          [](Graph& graph, const Match& match) -> Replacement {
            Node node = graph.node(match.root);
            node.by_address = true;
            return graph.add(std::move(node));
          }};
}

}  // namespace

std::vector<Rewrite> fusions() {
  return {drop_identity(),       fuse_activation(),      fuse_tables(),
          tabulate_requantize(), fuse_padding(),         merge_views(),
          concat_in_place(),     fold_into_addressing(), drop_widening_casts()};
}

}  // namespace npusim::driver::graph
