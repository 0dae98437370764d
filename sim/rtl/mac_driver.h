#pragma once

#include <cstdint>
#include <vector>

#include "model/datapath/datapath.h"
#include "sim/rtl/unit_driver.h"

namespace npusim::sim::cosim {

// Sums a block on the MAC array, a micro-block at a time. A beat is one tap of eight input
// channels. Depthwise convolutions and pools use a diagonal matrix of weights.
class MacDriver final : public UnitDriver {
 public:
  MacDriver(Session& session, const UnitSource& source, const rtl_abi::Module& module);

  bool suits(const NpuConfig& config) const override;
  void accumulate(const NpuConfig& config, const Kernel& kernel, Block& block);

 private:
  // Up to eight input channels at one tap.
  struct Beat {
    int tap_y = 0;
    int tap_x = 0;
    int c = 0;
    int depth = 0;
  };

  void plan(const NpuConfig& config);
  // The micro-blocks go depth first, then across, then down. They are clipped to the block.
  Box micro_block(std::int64_t index) const;
  std::vector<Beat> beats_of(const Box& micro) const;
  int weight(int c, const Beat& beat, int ifm_c) const;
  void pack_weights(const Box& micro, std::vector<std::uint32_t>& words) const;
  void pack_values(const Box& micro);
  void send_micro_block(const std::vector<std::uint32_t>& weights);

  void score(int channel) override;
  RtlMismatch awaited() const override;
  RtlMismatch describe(const Box& micro, int y, int x, int c) const;

  int pixels_;
  int channels_;

  const Kernel* kernel_ = nullptr;
  Block* block_ = nullptr;
  Shape3 micro_shape_;
  Shape3 counts_;  // of micro-blocks
  std::int64_t started_ = 0;
  std::int64_t scored_ = 0;
  std::vector<std::uint32_t> values_;                // the beats of one micro-block
  std::vector<std::vector<std::uint32_t>> weights_;  // the beats of each group of channels
};

}  // namespace npusim::sim::cosim
