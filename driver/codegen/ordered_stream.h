#pragma once

#include <npusim/model/stream.h>

#include <optional>

#include "model/core/hazards.h"

namespace npusim::driver {

// Writes commands with the waits and the BLOCKDEP that make them act in program order.
class OrderedStream {
 public:
  explicit OrderedStream(const NpuConfig& config)
      : config_(config), writer_(config), in_flight_(config) {}

  void add(KernelOperation op);
  void add(DmaOperation dma);
  void stop() { writer_.add(Signal{}); }
  const std::vector<std::uint32_t>& words() const { return writer_.words(); }

 private:
  void issue(Footprint footprint);

  NpuConfig config_;
  StreamWriter writer_;
  InFlight in_flight_;
  std::optional<KernelOperation> last_kernel_;
};

}  // namespace npusim::driver
