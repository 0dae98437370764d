// A random command stream with its memory, as it is being made.
#pragma once

#include <npusim/model/operation.h>

#include <cstdint>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "conformance/fuzz/commands/scalar_npu.h"
#include "conformance/fuzz/commands/values.h"
#include "conformance/suites/choices.h"

namespace npusim::conformance {

// Bytes that belong to one feature map or transfer.
struct Allotment {
  int region = 0;
  std::int64_t offset = 0;
  std::int64_t bytes = 0;

  bool operator==(const Allotment&) const = default;
};

struct PlacedMap {
  FeatureMap map;
  Allotment place;
};

// A program runs twice with the same commands, the second time on other inputs, weights and scale
// records at the same addresses, so that a cache that goes by address gives itself away.
inline constexpr int kCommandRounds = 2;

struct KernelStep {
  KernelOperation op;
  std::array<PlainWeights, kCommandRounds> weights;
};
using CommandStep = std::variant<KernelStep, DmaOperation>;

class CommandProgram {
 public:
  CommandProgram(const NpuConfig& config, Choices& choices);

  const NpuConfig& config() const { return config_; }
  MemoryMode memory_mode() const { return memory_mode_; }
  const std::vector<CommandStep>& steps() const { return steps_; }
  // What the host loads before a round.
  const ScalarNpu& image(int round) const { return images_.at(round); }
  // Memory after the first round's steps so far.
  const ScalarNpu& state() const { return state_; }

  // New bytes, aligned to 16 and full of noise.
  Allotment allot(std::int64_t bytes, bool writable);
  // The same, or bytes that an earlier step used and that are not among `busy`.
  Allotment allot_for_output(std::int64_t bytes, std::span<const Allotment> busy);
  void preload(const Allotment& place, int round, std::span<const std::uint8_t> bytes);

  // Each has random tiles, strides and layout.
  PlacedMap new_input(DataType type, const Shape3& shape, const ValueSource& values);
  PlacedMap new_output(DataType type, const Shape3& shape, std::span<const Allotment> busy);
  // Sometimes, the output of one of the last steps.
  std::optional<PlacedMap> earlier_output();
  std::optional<Allotment> earlier_bytes();

  void add(KernelStep step, const Allotment& output, const ScalarNpu::Sums& sums);
  void add(const DmaOperation& dma);

 private:
  // With offsets from 0.
  PlacedMap lay_out(DataType type, const Shape3& shape, bool may_repeat);

  NpuConfig config_;
  Choices& choices_;
  MemoryMode memory_mode_;
  Random noise_;
  std::array<ScalarNpu, kCommandRounds> images_;
  ScalarNpu state_;
  std::vector<CommandStep> steps_;
  std::vector<PlacedMap> outputs_;
  std::vector<Allotment> writable_;
};

void add_random_kernel(CommandProgram& program, Choices& choices);
void add_random_dma(CommandProgram& program, Choices& choices);

}  // namespace npusim::conformance
