// The oracle for random U55 and U65 commands: one output at a time, in 128 bits. It repeats the
// model's addressing, weight order and arithmetic on purpose, and calls none of them.
#pragma once

#include <npusim/model/operation.h>

#include <cstdint>
#include <vector>

#include "conformance/fuzz/commands/corners.h"
#include "conformance/fuzz/commands/scalar_memory.h"

namespace npusim::conformance {

// One core's weights in the order of its stream, padding included.
std::vector<std::int16_t> weights_in_stream_order(const NpuConfig& config,
                                                  const KernelOperation& op,
                                                  const PlainWeights& weights, int core);

class ScalarNpu {
 public:
  ScalarNpu(const NpuConfig& config, ScalarMemory& memory)
      : config_(config), memory_(memory), shram_(config.shram_bytes()) {}

  // What each output is before bias and scale, row-major.
  struct Sums {
    std::vector<Wide> values;
    bool undefined = false;  // an accumulator overflowed, or a shift count passed 31
  };
  Sums sums(const KernelOperation& op, const PlainWeights& weights) const;
  // Scales, activates and stores.
  void finish(const KernelOperation& op, const Sums& sums);
  void copy(const DmaOperation& dma);
  // What finish() has met.
  const Corners& corners() const { return corners_; }

 private:
  Sums window_sums(const KernelOperation& op, const PlainWeights& weights) const;
  Sums elementwise_sums(const KernelOperation& op) const;
  Wide scaled(const KernelOperation& op, Wide sum, int channel);
  std::int64_t activated(const KernelOperation& op, Wide value) const;

  NpuConfig config_;
  ScalarMemory& memory_;
  std::vector<std::uint8_t> shram_;
  Corners corners_;
};

}  // namespace npusim::conformance
