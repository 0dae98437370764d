// Every number of the U55's and U65's timing that is not part of NpuConfig or System.
#pragma once

#include <array>
#include <string_view>

namespace npusim::sim::u55 {

// Sizes and latencies that Arm does not publish. Source: `npusim-timing --fit` on cycle counts of
// Arm's FVP (docs/timing.md).
struct FittedConstants {
  // The least latency of any memory, which is all there is without a timing adapter.
  int memory_latency = 8;
  // Between a port and the unit that asked, there and back.
  int bus_pipeline_cycles = 16;
  // The U65's transactions that one of a port's max_reads or max_writes admits.
  int u65_transactions_per_slot = 2;
  int command_queue_bytes = 192;
  int command_word_cycles = 2;
  // From a command's issue to its first read.
  int operation_start_cycles = 32;
  // The encoded weights that each core reads ahead.
  int weight_buffer_bytes = 3328;
  // To decode the weights of one step for eight output channels. Vela gives 32 as the least.
  int weight_step_cycles = 36;
  // To drain the output stage's pipeline after a block.
  int output_block_cycles = 16;
};

struct FittedConstant {
  std::string_view name;
  int FittedConstants::*value;
  int min;  // the range that a fit searches
  int max;
  int step;
};

inline constexpr std::array<FittedConstant, 9> kFittedConstants = {{
    {"memory_latency", &FittedConstants::memory_latency, 0, 16, 2},
    {"bus_pipeline_cycles", &FittedConstants::bus_pipeline_cycles, 0, 32, 4},
    {"u65_transactions_per_slot", &FittedConstants::u65_transactions_per_slot, 1, 2, 1},
    {"command_queue_bytes", &FittedConstants::command_queue_bytes, 128, 512, 64},
    {"command_word_cycles", &FittedConstants::command_word_cycles, 1, 4, 1},
    {"operation_start_cycles", &FittedConstants::operation_start_cycles, 0, 64, 8},
    {"weight_buffer_bytes", &FittedConstants::weight_buffer_bytes, 1024, 4096, 256},
    {"weight_step_cycles", &FittedConstants::weight_step_cycles, 32, 40, 1},
    {"output_block_cycles", &FittedConstants::output_block_cycles, 0, 32, 4},
}};

// Read off the FVP's counts: the beat counts fix the first, and the U65's cycles the second.

// Each core writes this many channels of an NHWC pixel at a time.
inline constexpr int kWriteGroupChannels = 16;
// What each core stores in its input buffers per cycle, however wide the bus is.
inline constexpr int kInputBytesPerCycle = 8;

// From Vela's description of the hardware (ethos_u55.cpp, ethos_u55_performance.cpp).

inline constexpr int kOutputBufferBytes = 2048;  // SHRAM banks 0 and 1
// The MAC array takes this long to apply one step of weights to one micro-block.
inline constexpr int kStepCycles = 4;
// A convolution reads this many input channels per cycle, and accumulators lie in groups as large.
inline constexpr int kChannelGroup = 8;
// The scale records that each core reads ahead.
inline constexpr int kScaleBufferBytes = 256;
// With a single micro-block across, a step waits this long for the sums of the step before: for 32,
// 64, 128 and 256 MACs, with 32-bit and with 40-bit accumulators.
inline constexpr std::array<int, 4> kHazardCycles = {3, 2, 2, 2};
inline constexpr std::array<int, 4> kWideHazardCycles = {7, 3, 3, 2};

// The output stage's cycles per 16 elements on one core, for 32, 64, 128 and 256 MACs.
using OutputRate = std::array<int, 4>;
inline constexpr int kOutputRateElements = 16;
inline constexpr OutputRate kRateUnary32 = {32, 16, 12, 10};
inline constexpr OutputRate kRateBinary32 = {48, 24, 20, 18};
inline constexpr OutputRate kRateMulTo32 = {48, 24, 12, 8};
inline constexpr OutputRate kRateWide = {48, 24, 12, 6};  // MUL, and 40-bit accumulators
inline constexpr OutputRate kRateAdd = {64, 32, 16, 8};
inline constexpr OutputRate kRateRescaledAdd = {96, 48, 24, 12};
inline constexpr OutputRate kRateMaxPool = {16, 8, 4, 2};
inline constexpr OutputRate kRateOther = {32, 16, 8, 4};
inline constexpr OutputRate kRateLookup = {16, 16, 16, 16};  // tables, tanh and sigmoid

}  // namespace npusim::sim::u55
