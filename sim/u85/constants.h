// Every number of the U85's timing that is not part of its Hardware or of a System.
#pragma once

#include <array>

#include "sim/units/family_timing.h"

namespace npusim::sim::u85 {

// Indices into kFitted.
enum Fitted {
  kMemoryLatency,
  kBusPipelineCycles,
  kCommandQueueBytes,
  kCommandWordCycles,
  kOperationStartCycles,
  kOutputBlockCycles,
  kDecoderBytes,
  kDecoderWeights,
  kFastDecoderWeights,
  kLeastStepCycles,
  kWeightBufferPercent,
  kScaleBufferBytes,
  kInputReadPercent,
  kExtPorts,
  kMacsPerInputBeat,
  kStrips,
  kMacsPerWriteBeat,
  kOutputPixels,
  kOutputGranuleLog,
  kDepthwisePad,
  kChainPercent,
  kJobCycles,
  kChannelGranuleLog,
  kStridePercent,
  kPrefetchParts,
  kAdapterCycles,
};

inline constexpr std::array<FittedConstant, 26> kFitted = {{
    {"memory_latency", 8, 0, 16, 4},
    {"bus_pipeline_cycles", 16, 0, 48, 4},
    {"command_queue_bytes", 256, 128, 1024, 64},
    {"command_word_cycles", 1, 1, 4, 1},
    {"operation_start_cycles", 16, 0, 128, 8},
    {"output_block_cycles", 8, 0, 64, 8},
    {"decoder_bytes", 8, 2, 32, 1},
    {"decoder_weights", 32, 8, 64, 4},
    {"fast_decoder_weights", 32, 8, 128, 8},
    {"least_step_cycles", 1, 1, 10, 1},
    {"weight_buffer_percent", 100, 30, 200, 10},
    {"scale_buffer_bytes", 256, 128, 1024, 64},
    {"input_read_percent", 100, 30, 200, 10},
    {"ext_ports", 2, 1, 2, 1},
    {"macs_per_input_beat", 1024, 256, 2048, 256},
    {"strips", 4, 1, 16, 1},
    {"macs_per_write_beat", 256, 256, 2048, 256},
    {"output_pixels", 0, 0, 1, 1},
    {"output_granule_log", 4, 2, 4, 1},
    {"depthwise_pad", 0, 0, 2, 1},
    {"chain_percent", 100, 0, 100, 50},
    {"job_cycles", 0, 0, 64, 4},
    {"channel_granule_log", 3, 3, 6, 1},
    {"stride_percent", 100, 100, 400, 50},
    {"prefetch_parts", 8, 2, 16, 1},
    {"adapter_cycles", 2, 0, 8, 1},
}};

// From Vela's description of the hardware (ethos_u85.cpp, ethos_u85_performance.cpp).

// What each reader can have on its way from memory, in beats.
struct ReadBuffers {
  int macs;
  int dma;
  int feature_maps;
  int weights;
};
inline constexpr std::array<ReadBuffers, 5> kReadBuffers = {{
    {128, 64, 104, 128},
    {256, 104, 128, 128},
    {512, 128, 128, 256},
    {1024, 256, 256, 416},
    {2048, 256, 256, 512},
}};

// The output stage gives one element per cycle for this many MACs.
inline constexpr int kMacsPerOutput = 64;
// And at most this many through a table, or this many 32-bit products per 1,024 MACs.
inline constexpr int kMostLookups = 16;
// Each lane of the MAC array sums this many input channels per cycle; twice as many if sparse.
inline constexpr int kLaneChannels = 8;

// The model's own grain: a buffer holds at most this many jobs or strips.
inline constexpr int kBufferParts = 8;

}  // namespace npusim::sim::u85
