// Runs an uncompiled .tflite graph on the reference kernels, and keeps every tensor.
#pragma once

#include <npusim/driver/session.h>
#include <npusim/driver/tflite.h>

#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace npusim::conformance {

class Interpreter {
 public:
  // Throws Error for an operator that is not supported, or tensors that together pass 4 GiB.
  static void check(const driver::tflite::Graph& graph);
  // Checks the graph, which must outlive it.
  explicit Interpreter(const driver::tflite::Graph& graph);

  // One inference. Variable tensors persist between runs. Throws Error.
  std::vector<Array> run(std::span<const Array> inputs);
  // A tensor as the last run left it. Null if nothing has written it.
  const Array* value(int tensor) const { return values_[tensor] ? &*values_[tensor] : nullptr; }

 private:
  Array& operand(int tensor);
  void run_operator(int index);

  const driver::tflite::Graph& graph_;
  std::shared_ptr<driver::HostExecutor> kernels_;
  std::vector<std::optional<Array>> values_;
};

// A variable tensor before the first run: real zero.
Array initial_state(const driver::tflite::Tensor& tensor);

}  // namespace npusim::conformance
