#pragma once

#include <array>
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
    std::int64_t cell = 0;  // for the block's first pixel
  };
  // What the micro-blocks of the same output channels share.
  struct ChannelGroup {
    std::vector<Beat> beats;
    std::vector<std::uint32_t> weights;  // of each beat, as the port takes them
  };
  // One pixel's part of in_ifm. Windows overlap, so each is packed once for a block.
  struct Cell {
    std::array<std::uint32_t, 5> words;
    bool packed;
  };

  void plan(const NpuConfig& config);
  // The micro-blocks go depth first, then across, then down. They are clipped to the block.
  Box micro_block(std::int64_t index) const;
  // Of the first tap of an output.
  std::int64_t cell_of(int y, int x) const;
  void list_beats(const Box& micro, std::vector<Beat>& beats) const;
  int weight(int c, const Beat& beat, int ifm_c) const;
  void pack_weights(const Box& micro, ChannelGroup& group) const;
  void pack_values(int y, int x, const Beat& beat, Cell& cell) const;
  void send_micro_block(const Box& micro, const ChannelGroup& group);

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
  std::vector<ChannelGroup> groups_;
  Shape3 cell_counts_;  // the block's window: rows, columns, and beats of a tap
  std::vector<Cell> cells_;
};

}  // namespace npusim::sim::cosim
