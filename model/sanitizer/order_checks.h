#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "model/core/hazards.h"
#include "model/sanitizer/finding_log.h"

namespace npusim {

// Finds accesses whose order the hardware does not fix: between commands, and within one.
class OrderChecks {
 public:
  OrderChecks(const NpuConfig& config, FindingLog& log)
      : config_(config), log_(log), in_flight_(config) {}

  // `op` is null for a DMA.
  void check(const Footprint& footprint, const KernelOperation* op);
  // Follows check().
  void issue(Footprint footprint) { in_flight_.issue(std::move(footprint)); }
  // A conditional branch needs the result of the last operation.
  void check_condition(const Signal& branch);
  void wait(const Wait& wait) { in_flight_.wait(wait); }
  void drain() { in_flight_.drain(); }

 private:
  void check_waits(const Footprint& footprint);
  void check_block_dependency(const KernelOperation& op);
  void check_own_operands(const Footprint& footprint, const KernelOperation* op);
  void check_chain_inputs(const Footprint& footprint, const KernelOperation& op);

  const NpuConfig& config_;
  FindingLog& log_;
  InFlight in_flight_;
  KernelOperation previous_;            // the last that ended a chain, or was in none
  std::vector<KernelOperation> chain_;  // the members so far of one that has not ended
  bool overlaps_previous_ = false;  // whether this operation or chain may start before that ends
};

}  // namespace npusim
