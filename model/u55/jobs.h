// How the hardware cuts the work on one OFM block into jobs.
#pragma once

#include <npusim/model/operation.h>

#include <algorithm>

#include "model/base/integers.h"

namespace npusim::u55 {

inline constexpr Shape3 kMaxBlock = {32, 64, 128};

// The input channels of a full slice.
constexpr int full_slice_depth(WeightOrder order, int ifm_bytes) {
  return order == WeightOrder::PartKernel || ifm_bytes == 2 ? 16 : 32;
}

// The channels that a job holds of an input that is cut into slices, padding included.
inline int slice_depth(WeightOrder order, const FeatureMap& ifm) {
  const int size = element_bytes(ifm.type);
  return round_up(std::min(ifm.shape.depth, full_slice_depth(order, size)), size == 2 ? 4 : 8);
}

// The input channels of one job. CONV and REDUCE_SUM take one job per slice of each block.
inline int ifm_slice_depth(const KernelOperation& op) {
  return reduces_depth(op.kind) ? slice_depth(op.weight_order, op.ifm) : op.block.depth;
}

}  // namespace npusim::u55
