// Every number of the U85's timing that is not part of its Hardware or of a System.
#pragma once

#include <array>

#include "sim/units/family_timing.h"

namespace npusim::sim::u85 {

// Indices into kFitted.
enum Fitted {
  kBusPipelineCycles,     // between a port and the unit that asked, there and back
  kOperationStartCycles,  // from a command's issue to its first read
  kJobCycles,             // for the MAC array to turn to a job
  kOutputBlockCycles,     // to drain the output stage's pipeline after a block
  kDecoderBytes,          // that each standard decoder takes per cycle
  kDecoderBufferBytes,    // that the decoders hold beyond their read buffer
  kScaleBufferBytes,
  kStrips,  // in which a block of a single job passes through the units
};

inline constexpr std::array<FittedConstant, 8> kFitted = {{
    {"bus_pipeline_cycles", 16, 0, 32, 4},
    {"operation_start_cycles", 48, 0, 96, 8},
    {"job_cycles", 8, 0, 32, 4},
    {"output_block_cycles", 16, 0, 48, 8},
    {"decoder_bytes", 7, 4, 12, 1},
    {"decoder_buffer_bytes", 1024, 0, 2048, 256},
    {"scale_buffer_bytes", 320, 192, 512, 16},
    {"strips", 3, 1, 8, 1},
}};

// Chosen among a few powers of two by the FVP's cycle counts.

// An input buffer takes one beat per cycle, or one for this many MACs if that is more. The output
// stage writes at most one.
inline constexpr int kMacsPerInputBeat = 1024;
// The output stage works on channels in groups of this many.
inline constexpr int kOutputChannels = 4;

// As fitted for the U55. Its FVP has the same timing adapter, and only one of the U85's networks
// has commands that are short enough to tell the size of their queue.
inline constexpr int kCommandQueueBytes = 256;
inline constexpr int kMemoryLatency = 8;
inline constexpr int kAdapterCycles = 4;

// From Vela's description of the hardware (ethos_u85.cpp, ethos_u85_performance.cpp).

// What each reader can have on its way from memory, in beats.
struct ReadBuffers {
  int macs;
  int dma;
  int feature_maps;
  int weights;
  int fast_weights;
};
inline constexpr std::array<ReadBuffers, 5> kReadBuffers = {{
    {128, 64, 104, 128, 128},
    {256, 104, 128, 128, 128},
    {512, 128, 128, 256, 256},
    {1024, 256, 256, 416, 208},
    {2048, 256, 256, 512, 256},
}};

// The output stage gives one element per cycle for this many MACs.
inline constexpr int kMacsPerOutput = 64;
// Per cycle, at most this many elements pass through a table. Above this many, 32-bit products
// come at half the rate.
inline constexpr int kMostLookups = 16;
inline constexpr int kMostWideProducts = 8;
// Each lane of the MAC array sums this many input channels per cycle; twice as many if sparse.
inline constexpr int kLaneChannels = 8;
// The most weights that a standard decoder gives per cycle.
inline constexpr int kDecoderWeights = 32;
// The fast decoder takes this many bytes per cycle, and gives at most two weights for each.
inline constexpr int kFastDecoderBytes = 32;

// The model's own grain: a buffer holds at most this many jobs or strips, and one that is read
// ahead is freed in as many parts.
inline constexpr int kBufferParts = 8;

}  // namespace npusim::sim::u85
