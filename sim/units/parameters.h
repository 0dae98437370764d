// The numbers that the shared units work with, beyond NpuConfig and System. A family gives them.
#pragma once

#include <cstdint>
#include <limits>

namespace npusim::sim {

using Cycle = std::uint64_t;
inline constexpr Cycle kNever = std::numeric_limits<Cycle>::max();

// Sizes are those of all cores together.
struct UnitParameters {
  int memory_latency = 0;         // the least of any memory
  int bus_pipeline_cycles = 0;    // between a port and the unit that asked, there and back
  int transactions_per_slot = 1;  // that one of a port's max_reads or max_writes admits
  int command_queue_bytes = 0;
  int command_word_cycles = 0;
  int operation_start_cycles = 0;  // from a command's issue to its first read
  int weight_buffer_bytes = 0;
  int weight_step_cycles = 0;
  int scale_buffer_bytes = 0;
  int output_buffer_bytes = 0;
  int output_block_cycles = 0;
  int write_group_channels = 0;  // of an NHWC pixel that are written at a time
};

// The depths of the queues between the units.
inline constexpr int kKernelQueueDepth = 2;
inline constexpr int kInputBuffers = 2;
inline constexpr int kAccumulatorBuffers = 2;

// The model's own grain, not the hardware's: a DMA takes its turn on a port in pieces of this size.
inline constexpr std::uint64_t kDmaPieceBytes = 1024;
// Its data is copied whenever this much more has been written, and at its end.
inline constexpr std::uint64_t kDmaCopyBytes = 8 * kDmaPieceBytes;

}  // namespace npusim::sim
