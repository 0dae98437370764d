#include "conformance/sources/tosa/executor.h"

#include <fmt/format.h>

#include "conformance/reference/tosa/operators.h"
#include "conformance/sources/naming.h"

namespace npusim::conformance {
namespace {

using driver::tflite::Graph;
using driver::tflite::Operator;
using reference::require;

reference::Type tosa_type(DataType type) {
  switch (type) {
    case DataType::Bool:
      return reference::Type::Bool;
    case DataType::Int16:
      return reference::Type::Int16;
    case DataType::Int32:
      return reference::Type::Int32;
    case DataType::Int64:
      return reference::Type::Int64;
    default:
      return reference::Type::Int8;
  }
}

bool runs_blocks(const Operator& op) { return op.name == "COND_IF" || op.name == "WHILE_LOOP"; }

void check_tosa_operator(const Graph& graph, const Operator& op) {
  if (op.outputs.empty()) return;  // a constant
  require(runs_blocks(op) || reference::tosa::supports(op.name),
          "the operator is not in TOSA's integer profile");
  require(runs_blocks(op) || op.outputs.size() == 1, "it must have one result");
  check_tensors(graph, op);
}

// One operator of the main graph, with all that its branches or loops run.
class TosaRun {
 public:
  explicit TosaRun(const Graph& main) : main_(main) {}

  const std::string& broken_rule() const { return broken_rule_; }

  std::vector<Array> run(const Graph& graph, const Operator& op, std::span<Array* const> inputs) {
    if (op.outputs.empty()) return {};
    std::vector<Array> results =
        runs_blocks(op) ? run_blocks(op, inputs) : run_kernel(graph, op, inputs);
    require_fit(graph, op.outputs, results);
    return results;
  }

 private:
  static constexpr int kDeepestNesting = 16;
  static constexpr std::uint64_t kMostBlockBytes = std::uint64_t{1} << 30;

  static void require_fit(const Graph& graph, const std::vector<int>& tensors,
                          const std::vector<Array>& values) {
    bool fits = tensors.size() == values.size();
    for (std::size_t i = 0; fits && i < values.size(); ++i) {
      const driver::tflite::Tensor& tensor = graph.tensors[tensors[i]];
      fits = values[i].type == tensor.type && values[i].shape == tensor.shape;
    }
    require(fits, "its tensors do not fit those of its blocks");
  }

  std::vector<Array> run_kernel(const Graph& graph, const Operator& op,
                                std::span<Array* const> inputs) {
    const driver::tflite::Tensor& output = graph.tensors[op.outputs[0]];
    reference::tosa::Call call{.name = op.name,
                               .scalars = op.options.scalars,
                               .lists = op.options.lists,
                               .type = tosa_type(output.type),
                               .shape = output.shape};
    for (const Array* input : inputs) {
      call.inputs.push_back(
          reference::Tensor::from_bytes(tosa_type(input->type), input->shape, input->bytes));
    }
    const reference::tosa::Result result = evaluate(call);
    if (broken_rule_.empty()) broken_rule_ = result.undefined;
    return {{output.type, output.shape, result.values.bytes()}};
  }

  static bool is_true(const std::vector<Array>& values) {
    require(!values.empty() && values[0].size() == 1, "its condition must be one value");
    return values[0].integer(0) != 0;
  }

  std::vector<Array> run_blocks(const Operator& op, std::span<Array* const> inputs) {
    std::vector<Array> values;
    for (const Array* input : inputs) values.push_back(*input);
    const int first = op.options.integer("first", -1);
    const int second = op.options.integer("second", -1);
    if (op.name == "COND_IF") {
      const int chosen = is_true(values) ? first : second;
      values.erase(values.begin());
      return run_block(chosen, values);
    }
    while (is_true(run_block(first, values))) values = run_block(second, values);
    return values;
  }

  std::vector<Array> run_block(int number, const std::vector<Array>& inputs) {
    require(number >= 0 && number < std::ssize(main_.subgraphs), "it names no blocks");
    require(++depth_ <= kDeepestNesting, "its blocks are nested too deeply");
    // A turn runs two blocks.
    require(++blocks_run_ <= 2 * driver::kDefaultLoopLimit + 1,
            "its loops have not ended after 10,000 turns");
    const Graph& block = main_.subgraphs[number];
    require_fit(block, block.inputs, inputs);
    for (const driver::tflite::Tensor& tensor : block.tensors) {
      block_bytes_ += tensor.bytes() + 256;
      require(block_bytes_ <= kMostBlockBytes, "its blocks have computed more than 1 GiB");
    }
    std::vector<Array> values(block.tensors.size());
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = block.tensors[i].constant();
    for (std::size_t i = 0; i < inputs.size(); ++i) values[block.inputs[i]] = inputs[i];
    for (const Operator& op : block.operators) {
      check_tosa_operator(block, op);
      std::vector<Array*> operands;
      operands.reserve(op.inputs.size());
      for (const int tensor : op.inputs) operands.push_back(&values[tensor]);
      std::vector<Array> results = run(block, op, operands);
      for (std::size_t i = 0; i < results.size(); ++i)
        values[op.outputs[i]] = std::move(results[i]);
    }
    std::vector<Array> outputs;
    outputs.reserve(block.outputs.size());
    for (const int tensor : block.outputs) outputs.push_back(values[tensor]);
    --depth_;
    return outputs;
  }

  const Graph& main_;
  std::string broken_rule_;
  int depth_ = 0;
  std::uint64_t blocks_run_ = 0;
  std::uint64_t block_bytes_ = 0;
};

class TosaExecutor final : public driver::HostExecutor {
 public:
  void prepare(const Graph& graph, int index) override {
    naming_operator(graph, index, [&] { check_tosa_operator(graph, graph.operators[index]); });
  }

  std::vector<Array> run(const Graph& graph, int index, std::span<Array* const> inputs) override {
    return naming_operator(
        graph, index, [&] { return TosaRun(graph).run(graph, graph.operators[index], inputs); });
  }
};

}  // namespace

std::shared_ptr<driver::HostExecutor> make_tosa_executor() {
  return std::make_shared<TosaExecutor>();
}

std::string broken_tosa_rule(const Graph& graph, int operator_index,
                             std::span<Array* const> inputs) {
  TosaRun run(graph);
  naming_operator(graph, operator_index,
                  [&] { return run.run(graph, graph.operators[operator_index], inputs); });
  return run.broken_rule();
}

}  // namespace npusim::conformance
