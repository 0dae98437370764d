// A random U55 or U65 command stream with its memory, as it is being made.
#pragma once

#include <npusim/model/operation.h>

#include <array>
#include <utility>
#include <variant>
#include <vector>

#include "conformance/fuzz/commands/program_memory.h"
#include "conformance/fuzz/commands/scalar_npu.h"

namespace npusim::conformance {

struct KernelStep {
  KernelOperation op;
  std::array<PlainWeights, kCommandRounds> weights;
};
using CommandStep = std::variant<KernelStep, DmaOperation>;

class CommandProgram : public ProgramMemory {
 public:
  CommandProgram(const NpuConfig& config, Choices& choices)
      : ProgramMemory(config, choices), config_(config), npu_(config, state()) {}

  const NpuConfig& config() const { return config_; }
  const std::vector<CommandStep>& steps() const { return steps_; }
  // It has run the first round's steps so far.
  const ScalarNpu& npu() const { return npu_; }

  void add(KernelStep step, const Allotment& output, const ScalarNpu::Sums& sums) {
    npu_.finish(step.op, sums);
    remember_output({step.op.ofm, output});
    steps_.emplace_back(std::move(step));
  }
  void add(const DmaOperation& dma) {
    npu_.copy(dma);
    steps_.emplace_back(dma);
  }

 private:
  NpuConfig config_;
  ScalarNpu npu_;
  std::vector<CommandStep> steps_;
};

// The hardware's limits on types.
constexpr bool gives_only_32_bits(OpKind kind) {
  return kind == OpKind::Shl || kind == OpKind::Clz;
}
constexpr bool takes_only_32_bits(OpKind kind) {
  return gives_only_32_bits(kind) || kind == OpKind::Shr;
}

void add_random_kernel(CommandProgram& program, Choices& choices);
void add_random_dma(CommandProgram& program, Choices& choices);

}  // namespace npusim::conformance
