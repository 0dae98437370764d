// The numbers that the shared units work with, beyond NpuConfig and System. A family gives them,
// and a Design may change some.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>

namespace npusim::sim {

using Cycle = std::uint64_t;
// Also stands for a time that is not known yet.
inline constexpr Cycle kNever = std::numeric_limits<Cycle>::max();

// The values of a family's fitted constants.
using Constants = std::array<int, 16>;

// Sizes are those of all cores together.
struct UnitParameters {
  std::array<int, 2> ports = {1, 1};  // side by side, to SRAM and to external memory
  int beat_bytes = 8;
  int memory_latency = 0;       // the least of any memory
  int adapter_cycles = 0;       // that a timing adapter takes beyond its setting
  int bus_pipeline_cycles = 0;  // between a port and the unit that asked, there and back
  int command_queue_bytes = 0;
  int command_word_cycles = 0;
  int operation_start_cycles = 0;  // from a command's issue to its first read
  int dmas_in_flight = 1;
  int dma_buffer_bytes = 0;
  int input_buffers = 2;
  int input_read_bytes = 0;  // of feature maps that may be on their way at once; 0 is unlimited
  int accumulator_buffers = 2;
  int buffer_parts = 1;  // the most jobs, or strips of blocks, that share one of those buffers
  int weight_buffer_bytes = 0;
  int fast_weight_percent = 100;  // of that buffer, which weights in the fast format can use
  int prefetch_parts = 2;  // in which the buffers of weights, scale records and commands are freed
  int scale_buffer_bytes = 0;
  int output_buffer_bytes = 0;
  int write_group_channels = 0;  // of an NHWC pixel that are written at a time
  Constants constants = {};      // for the family's own JobPlan

  double mac_rate = 1;
  double output_rate = 1;
  double decoder_rate = 1;
  // Cycles do not depend on the data, so a fit of constants does without it.
  bool moves_data = true;

  // Of a memory whose timing adapter has that setting.
  int latency(int setting) const { return std::max(setting + adapter_cycles, memory_latency); }
};

inline constexpr int kKernelQueueDepth = 2;
inline constexpr std::size_t kMaxChainLength = 4;

// What work takes on a unit that is `rate` times as fast.
inline Cycle at_rate(Cycle cycles, double rate) {
  return rate == 1 ? cycles : static_cast<Cycle>(std::ceil(static_cast<double>(cycles) / rate));
}

}  // namespace npusim::sim
