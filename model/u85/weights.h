#pragma once

#include "model/core/weight_source.h"
#include "model/u85/hardware.h"

namespace npusim::u85 {

inline int weight_stream_count(const NpuConfig& config, const KernelOperation& op) {
  return op.weight_coding == WeightCoding::Fast ? 1 : hardware_of(config).decoders;
}

template <typename Operation>
auto& weight_span(Operation& op, int stream) {
  return stream < 2 ? op.weights[stream] : op.more_weights[stream - 2];
}

const WeightSource& weight_source();

}  // namespace npusim::u85
