// Runs an uncompiled .tflite graph on the reference kernels, and keeps every tensor.
#pragma once

#include <npusim/driver/session.h>
#include <npusim/driver/tflite.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "driver/formats/control_flow.h"

namespace npusim::conformance {

class Interpreter {
 public:
  // Throws Error for an operator that is not supported, or tensors that together pass 4 GiB.
  static void check(const driver::tflite::Graph& graph);
  // Checks the graph. `loop_limit` is as in SessionOptions.
  explicit Interpreter(const driver::tflite::Graph& graph,
                       std::uint64_t loop_limit = driver::kDefaultLoopLimit);

  // One inference. Variables persist between runs. Throws Error.
  std::vector<Array> run(std::span<const Array> inputs);
  // Gives the variables their initial values.
  void reset();
  // A tensor as the last run left it. Null if nothing has written it.
  const Array* value(int tensor) const { return values_[tensor] ? &*values_[tensor] : nullptr; }

 private:
  Array& operand(int tensor);
  int run_step(int at);  // returns the next
  void run_operator(int index);

  driver::FlatGraph flat_;
  std::uint64_t loop_limit_;
  std::shared_ptr<driver::HostExecutor> kernels_;
  std::vector<std::optional<Array>> values_;
};

// A variable tensor before the first run: real zero.
Array initial_state(const driver::tflite::Tensor& tensor);

}  // namespace npusim::conformance
