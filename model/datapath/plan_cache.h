#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "model/datapath/plan.h"

namespace npusim {

// Keeps plans and decoded weights between runs. An entry is used only if the operation and every
// byte of its weights and records are equal, never by address: DMA reuses weight buffers.
class PlanCache {
 public:
  PlanCache(const NpuConfig& config, const SimdTarget& simd) : config_(config), simd_(simd) {}

  std::shared_ptr<const KernelPlan> plan(const KernelOperation& op, const StreamBytes& weights,
                                         const StreamBytes& records);

 private:
  std::shared_ptr<const PackedWeights> packed(const KernelOperation& op,
                                              const StreamBytes& encoded);
  void forget_unused();

  NpuConfig config_;
  const SimdTarget& simd_;
  // By stream offset, newest last. Several streams may each have an operation there.
  std::unordered_map<std::uint32_t, std::vector<std::shared_ptr<const KernelPlan>>> plans_;
  // By a hash of the encoded bytes. Plans own the weights; the stripes of a layer share them.
  std::unordered_multimap<std::size_t, std::weak_ptr<const PackedWeights>> weights_;
  std::size_t bytes_since_sweep_ = 0;
};

}  // namespace npusim
