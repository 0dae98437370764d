// Every number of the U55's and U65's timing that is not part of NpuConfig or System.
#pragma once

#include <array>

#include "sim/units/family_timing.h"

namespace npusim::sim::u55 {

// Indices into kFitted.
enum Fitted {
  kMemoryLatency,      // the least of any memory, which is all there is without a timing adapter
  kBusPipelineCycles,  // between a port and the unit that asked, there and back
  kCommandQueueBytes,
  kCommandWordCycles,
  kOperationStartCycles,  // from a command's issue to its first read
  kWeightBufferBytes,     // the encoded weights that each core reads ahead
  kWeightStepCycles,      // to decode one step for eight output channels; Vela's least is 32
  kOutputBlockCycles,     // to drain the output stage's pipeline after a block
  kAdapterCycles,         // that a timing adapter takes beyond its setting
  kInputQueueBeats,       // of small jobs, which are read before an input buffer is free
  kU55InputBeats,         // of feature maps that a U55 can have on their way
};

inline constexpr std::array<FittedConstant, 11> kFitted = {{
    {"memory_latency", 8, 0, 16, 2},
    {"bus_pipeline_cycles", 16, 0, 32, 4},
    {"command_queue_bytes", 256, 128, 512, 64},
    {"command_word_cycles", 2, 1, 4, 1},
    {"operation_start_cycles", 32, 0, 64, 8},
    {"weight_buffer_bytes", 2560, 1024, 4096, 256},
    {"weight_step_cycles", 36, 32, 40, 1},
    {"output_block_cycles", 16, 0, 32, 4},
    {"adapter_cycles", 4, 0, 6, 1},
    {"input_queue_beats", 28, 0, 48, 4},
    {"u55_input_beats", 32, 16, 64, 8},
}};

// Read off the FVP's counts: the beat counts fix the first, and the U65's cycles the second.

// Each core writes this many channels of an NHWC pixel at a time.
inline constexpr int kWriteGroupChannels = 16;
// What each core stores in its input buffers per cycle, however wide the bus is.
inline constexpr int kInputBytesPerCycle = 8;

// The model's own grain: the reads of at most this many jobs per input buffer are on their way.
inline constexpr int kBufferParts = 4;
// And a buffer that is read ahead is freed in this many parts.
inline constexpr int kPrefetchParts = 4;

// Our assumption: enough for the longest latency of Arm's reference systems.
inline constexpr int kDmaBufferBytes = 4096;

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
