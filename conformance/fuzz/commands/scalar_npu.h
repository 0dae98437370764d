// The oracle for random commands: one output at a time, in 128 bits. It repeats the model's
// addressing, weight order and arithmetic on purpose, and calls none of them.
#pragma once

#include <npusim/model/operation.h>

#include <array>
#include <cstdint>
#include <vector>

namespace npusim::conformance {

__extension__ using Wide = __int128;

// Weights by output channel, tap row, tap column and (but for depthwise) input channel.
using PlainWeights = std::vector<std::int16_t>;

// One core's weights in the order of its stream, padding included.
std::vector<std::int16_t> weights_in_stream_order(const NpuConfig& config,
                                                  const KernelOperation& op,
                                                  const PlainWeights& weights, int core);

// Where an element lies in its region.
std::int64_t element_offset(const FeatureMap& map, int y, int x, int c);

class ScalarNpu {
 public:
  explicit ScalarNpu(const NpuConfig& config) : config_(config), shram_(config.shram_bytes()) {}

  std::vector<std::uint8_t>& region(int index) { return regions_.at(index); }
  const std::vector<std::uint8_t>& region(int index) const { return regions_.at(index); }
  std::int64_t load(const FeatureMap& map, int y, int x, int c) const;
  void store(const FeatureMap& map, int y, int x, int c, std::int64_t value);

  // What each output is before bias and scale, row-major.
  struct Sums {
    std::vector<Wide> values;
    bool undefined = false;  // an accumulator overflowed, or a shift count passed 31
  };
  Sums sums(const KernelOperation& op, const PlainWeights& weights) const;
  // Scales, activates and stores.
  void finish(const KernelOperation& op, const Sums& sums);
  void copy(const DmaOperation& dma);

 private:
  std::vector<std::int64_t> centred(const FeatureMap& map) const;
  Sums window_sums(const KernelOperation& op, const PlainWeights& weights) const;
  Sums elementwise_sums(const KernelOperation& op) const;
  Wide scaled(const KernelOperation& op, Wide sum, int channel) const;
  std::int64_t activated(const KernelOperation& op, Wide value) const;

  NpuConfig config_;
  std::array<std::vector<std::uint8_t>, kRegionCount> regions_;
  std::vector<std::uint8_t> shram_;
};

}  // namespace npusim::conformance
