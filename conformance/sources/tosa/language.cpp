// What Vela makes of TOSA's operators, and which inputs a TOSA graph can take.
#include "conformance/sources/language.h"

#include <algorithm>
#include <initializer_list>
#include <numeric>

#include "conformance/sources/tosa/executor.h"

namespace npusim::conformance {
namespace {

bool is_one_of(const driver::tflite::Operator& op, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, op.name) != names.end();
}

// Null for an input or a constant.
const driver::tflite::Operator* writer_of_tensor(const driver::tflite::Graph& graph, int tensor) {
  const auto found = std::ranges::find_if(graph.operators, [&](const driver::tflite::Operator& op) {
    return std::ranges::count(op.outputs, tensor) > 0;
  });
  return found == graph.operators.end() ? nullptr : &*found;
}

// The tensor whose elements these are, behind any operators that only move them.
int behind(const driver::tflite::Graph& graph, int tensor,
           std::initializer_list<std::string_view> names) {
  for (const auto* op = writer_of_tensor(graph, tensor);
       op != nullptr && is_one_of(*op, names) && !op->inputs.empty();
       op = writer_of_tensor(graph, tensor)) {
    tensor = op->inputs[0];
  }
  return tensor;
}

void wrap_into(Array& values, std::int64_t lowest, std::int64_t count) {
  for (std::int64_t i = 0; i < values.size() && count > 0; ++i) {
    values.set_integer(i, lowest + (values.integer(i) % count + count) % count);
  }
}

// Each batch gets the start of its own shuffle of the rows.
void pick_distinct_rows(Array& indices, std::int64_t rows, std::int64_t picked) {
  if (picked > rows || picked == 0 || indices.size() % picked != 0) return;
  std::vector<std::int64_t> order(rows);
  std::iota(order.begin(), order.end(), 0);
  for (std::int64_t i = 0; i < indices.size(); ++i) {
    const std::int64_t place = i % picked;
    const std::int64_t left = rows - place;
    std::swap(order[place], order[place + (indices.integer(i) % left + left) % left]);
    indices.set_integer(i, order[place]);
  }
}

class TosaLanguage final : public Language {
 public:
  std::string_view name() const override { return "TOSA"; }

  LayerRole role(const Graph& /*graph*/, const Operator& op) const override {
    if (is_one_of(op, {"RESHAPE", "IDENTITY"})) return LayerRole::Reshape;
    if (is_one_of(op, {"CONCAT", "PAD", "REVERSE", "SLICE", "TILE", "TRANSPOSE", "GATHER"})) {
      return LayerRole::Movement;
    }
    if (is_one_of(op, {"RESCALE", "CLAMP", "CAST"})) return LayerRole::Clamp;
    if (op.name == "TABLE") return LayerRole::Function;
    if (is_one_of(op, {"CONV2D", "DEPTHWISE_CONV2D", "TRANSPOSE_CONV2D"}))
      return LayerRole::Weighted;
    if (is_one_of(op, {"MAX_POOL2D", "AVG_POOL2D", "ADD", "SUB", "MUL", "MAXIMUM", "MINIMUM"})) {
      return LayerRole::Plain;
    }
    return LayerRole::Composite;
  }

  bool usually_becomes(const Operator& op, OpKind kind) const override {
    if (kind == OpKind::Conv || kind == OpKind::Depthwise) {
      return is_one_of(op, {"CONV2D", "DEPTHWISE_CONV2D", "TRANSPOSE_CONV2D", "AVG_POOL2D"});
    }
    constexpr std::pair<OpKind, std::string_view> kPlain[] = {{OpKind::MaxPool, "MAX_POOL2D"},
                                                              {OpKind::AveragePool, "AVG_POOL2D"},
                                                              {OpKind::Add, "ADD"},
                                                              {OpKind::Sub, "SUB"},
                                                              {OpKind::Mul, "MUL"},
                                                              {OpKind::Min, "MINIMUM"},
                                                              {OpKind::Max, "MAXIMUM"}};
    return std::ranges::count(kPlain, std::pair<OpKind, std::string_view>(kind, op.name)) > 0;
  }

  std::string_view known_difference(const Graph& graph, int layer,
                                    const Mismatch& mismatch) const override {
    const Operator& op = graph.operators[layer];
    const auto is_slice = [&](int input) {
      const Operator* writer =
          writer_of_tensor(graph, behind(graph, input, {"RESHAPE", "TRANSPOSE"}));
      return writer != nullptr && writer->name == "SLICE";
    };
    if (op.name == "MATMUL" && mismatch.largest_difference > 1 &&
        std::ranges::any_of(op.inputs, is_slice)) {
      return "Vela 5.0 to 5.2 miscompiles a slice of channels that feeds a matrix product on the "
             "U55. In PyTorch, give each operand a layer of its own instead of splitting one";
    }
    const std::vector<int> pad = op.options.list("pad");
    if (op.name == "CONV3D" && mismatch.actual == 0 && pad.size() == 6 && pad[0] + pad[1] > 0) {
      return "on the U55, Vela 5.2 leaves the bias out of a CONV3D's planes that see only padding";
    }
    return {};
  }

  std::string undefined_result(const Graph& graph, int layer,
                               std::span<Array* const> operands) const override {
    return broken_tosa_rule(graph, layer, operands);
  }

  void confine(const Graph& graph, std::span<Array> inputs) const override {
    for (const Operator& op : graph.operators) {
      for (std::size_t position = 0; position < op.inputs.size(); ++position) {
        const int origin =
            behind(graph, op.inputs[position], {"RESHAPE", "TRANSPOSE", "TILE", "CAST"});
        const auto input = std::ranges::find(graph.inputs, origin);
        if (input == graph.inputs.end()) continue;
        confine_operand(graph, op, position, inputs[input - graph.inputs.begin()]);
      }
    }
  }

 private:
  static void confine_operand(const Graph& graph, const Operator& op, std::size_t position,
                              Array& values) {
    const driver::tflite::Tensor& first = graph.tensors[op.inputs[0]];
    const Shape& own = graph.tensors[op.inputs[position]].shape;
    // A lone number that enters a loop probably counts its turns.
    if (op.name == "WHILE_LOOP" && values.size() == 1 && values.type != DataType::Bool) {
      wrap_into(values, 1, 8);
    }
    if (position != 1) return;
    if (op.name.ends_with("_SHIFT"))
      wrap_into(values, 0, std::int64_t{8} * element_bytes(first.type));
    if (op.name == "INTDIV") wrap_into(values, 1, 1000);
    if (first.shape.size() != 3 || own.size() != 2) return;
    if (op.name == "GATHER") wrap_into(values, 0, first.shape[1]);
    if (op.name == "SCATTER") pick_distinct_rows(values, first.shape[1], own[1]);
  }
};

}  // namespace

const Language& tosa_language() {
  static const TosaLanguage language;
  return language;
}

}  // namespace npusim::conformance
