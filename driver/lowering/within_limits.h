#pragma once

#include <npusim/driver/program.h>

#include "driver/shapes/refusal.h"
#include "model/core/family.h"

namespace npusim::driver::lowering {

// Passes on the tasks that the hardware accepts, and refuses the rest. The kernels never ask for
// those, but a graph built by hand can, as with an ADD of int32 nodes that have scales.
class WithinLimits final : public TaskSink {
 public:
  explicit WithinLimits(TaskSink& sink) : sink_(sink) {}

  const NpuConfig& config() const override { return sink_.config(); }
  void add(const Task& task) override {
    KernelOperation op = task.operation;
    op.block = config().micro_block;  // the code generator has yet to choose one
    const std::vector<CommandProblem> problems = family_of(config()).undefined(config(), op);
    if (!problems.empty()) {
      refuse_call("the NPU cannot run this: its {} {}", to_string(op.kind), problems[0].problem);
    }
    sink_.add(task);
  }
  void add(const DmaOperation& dma) override { sink_.add(dma); }
  RegionSpan add_constant(std::span<const std::uint8_t> bytes) override {
    return sink_.add_constant(bytes);
  }

 private:
  TaskSink& sink_;
};

}  // namespace npusim::driver::lowering
