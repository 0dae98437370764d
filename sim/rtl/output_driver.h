#pragma once

#include <cstdint>
#include <vector>

#include "model/datapath/datapath.h"
#include "sim/rtl/unit_driver.h"

namespace npusim::sim::cosim {

// Takes a block's accumulators through the output stage, in NHWC order.
class OutputDriver final : public UnitDriver {
 public:
  OutputDriver(Session& session, const UnitSource& source, const rtl_abi::Module& module);

  // As many as the output stage of one core finishes in a cycle, and at least one.
  static int lanes_for(const NpuConfig& config);

  bool suits(const NpuConfig& config) const override { return lanes_ == lanes_for(config); }
  void finish(const Kernel& kernel, Block& block);

 private:
  struct Value {
    std::int64_t accumulator;
    int channel;  // within the block
    std::uint32_t model;
    std::uint32_t actual;
  };

  void collect(const Block& block);
  // Why the collected values cannot go through the unit, or null.
  const char* beyond_the_ports() const;
  void load_table();
  void apply_settings();
  void send_values();

  void score(int channel) override;
  RtlMismatch awaited() const override;
  RtlMismatch describe(std::size_t index) const;
  std::string show(std::uint32_t bits) const;

  int lanes_;
  std::vector<std::uint8_t> table_;  // what the unit holds

  const Kernel* kernel_ = nullptr;
  Box box_;
  std::vector<OutputScaling> scalings_;
  std::vector<Value> values_;  // the last is repeated to fill its beat
  std::size_t sent_ = 0;
  std::size_t scored_ = 0;
};

}  // namespace npusim::sim::cosim
