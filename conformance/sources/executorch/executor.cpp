#include "conformance/sources/executorch/executor.h"

#include <fmt/format.h>

#include "conformance/sources/executorch/call.h"
#include "conformance/sources/naming.h"

namespace npusim::conformance {
namespace executorch {
namespace {

using driver::tflite::Graph;

const KernelTable& all_kernels() {
  static const KernelTable kernels = [] {
    KernelTable table;
    add_quantizing_kernels(table);
    add_pointwise_kernels(table);
    add_reducing_kernels(table);
    add_movement_kernels(table);
    add_indexing_kernels(table);
    add_window_kernels(table);
    return table;
  }();
  return kernels;
}

const Kernel& kernel_for(const driver::tflite::Operator& op) {
  const Kernel* kernel = all_kernels().find(op.name);
  require(kernel != nullptr || !op.name.starts_with("delegate::"),
          "it belongs to another backend than the Ethos-U");
  require(kernel != nullptr, "npusim has no kernel for it; in Python, a callback can supply one");
  return *kernel;
}

class Executor final : public driver::HostExecutor {
 public:
  void prepare(const Graph& graph, int index) override {
    naming_operator(graph, index, [&] {
      kernel_for(graph.operators[index]);
      check_tensors(graph, graph.operators[index]);
    });
  }

  std::vector<Array> run(const Graph& graph, int index, std::span<Array* const> inputs) override {
    const driver::tflite::Operator& op = graph.operators[index];
    return naming_operator(graph, index, [&] { return kernel_for(op)(Call(graph, op, inputs)); });
  }
};

}  // namespace
}  // namespace executorch

std::shared_ptr<driver::HostExecutor> make_executorch_executor() {
  return std::make_shared<executorch::Executor>();
}

}  // namespace npusim::conformance
