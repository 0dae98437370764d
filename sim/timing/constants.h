// Every number of the timing model that is not part of NpuConfig or System.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <string_view>

namespace npusim::sim {

using Cycle = std::uint64_t;
inline constexpr Cycle kNever = std::numeric_limits<Cycle>::max();

// Sizes and latencies that Arm does not publish.
struct FittedConstants {
  int memory_latency = 4;
  int bus_pipeline_cycles = 4;
  int command_queue_bytes = 256;
  int command_word_cycles = 2;
  int operation_start_cycles = 10;
  int weight_buffer_bytes = 1024;
  int weight_pipeline_cycles = 20;
  int job_cycles = 2;
  int output_pipeline_cycles = 20;
  int scale_buffer_bytes = 256;
  int x0 = 0, x1 = 0, x2 = 0, x3 = 0, x4 = 0, x5 = 0, x6 = 0, x7 = 0, x8 = 0, x9 = 0;
};

struct FittedConstant {
  std::string_view name;
  int FittedConstants::*value;
  int min;  // the plausible range, which the fit searches
  int max;
  int step;
};

inline constexpr std::array<FittedConstant, 20> kFittedConstants = {{
    {"memory_latency", &FittedConstants::memory_latency, 0, 32, 1},
    {"bus_pipeline_cycles", &FittedConstants::bus_pipeline_cycles, 0, 32, 1},
    {"command_queue_bytes", &FittedConstants::command_queue_bytes, 128, 1024, 64},
    {"command_word_cycles", &FittedConstants::command_word_cycles, 1, 8, 1},
    {"operation_start_cycles", &FittedConstants::operation_start_cycles, 0, 64, 2},
    {"weight_buffer_bytes", &FittedConstants::weight_buffer_bytes, 256, 4096, 128},
    {"weight_pipeline_cycles", &FittedConstants::weight_pipeline_cycles, 0, 96, 4},
    {"job_cycles", &FittedConstants::job_cycles, 0, 32, 1},
    {"output_pipeline_cycles", &FittedConstants::output_pipeline_cycles, 0, 64, 2},
    {"scale_buffer_bytes", &FittedConstants::scale_buffer_bytes, 128, 1024, 64},
    {"x0", &FittedConstants::x0, 0, 0, 1},
    {"x1", &FittedConstants::x1, 0, 0, 1},
    {"x2", &FittedConstants::x2, 0, 0, 1},
    {"x3", &FittedConstants::x3, 0, 0, 1},
    {"x4", &FittedConstants::x4, 0, 0, 1},
    {"x5", &FittedConstants::x5, 0, 0, 1},
    {"x6", &FittedConstants::x6, 0, 0, 1},
    {"x7", &FittedConstants::x7, 0, 0, 1},
    {"x8", &FittedConstants::x8, 0, 0, 1},
    {"x9", &FittedConstants::x9, 0, 0, 1},
}};

// From Vela's description of the hardware (ethos_u55.cpp, ethos_u55_performance.cpp).

inline constexpr int kKernelsInFlight = 2;
inline constexpr int kMaxBlockDependency = 3;
inline constexpr int kInputBuffers = 2;
inline constexpr int kAccumulatorBuffers = 2;
inline constexpr int kOutputBufferBytes = 2048;  // SHRAM banks 0 and 1
// The MAC array takes this long to apply one step of weights to one micro-block.
inline constexpr int kStepCycles = 4;
// The decoder takes this long, per output channel, to load the weights of one step.
inline constexpr int kWeightLoadCycles = 4;
// Input channels that a convolution reads in one cycle.
inline constexpr int kInputChannelGroup = 8;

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

// The model's own grain, not the hardware's: a DMA takes its turn on a port in pieces of this size.
inline constexpr std::uint64_t kDmaPieceBytes = 1024;

}  // namespace npusim::sim
