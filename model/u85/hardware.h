// The sizes of the five configurations. Source: Vela's architecture tables.
#pragma once

#include <npusim/model/operation.h>

#include <array>
#include <span>

namespace npusim::u85 {

inline constexpr Shape3 kMaxBlock = {128, 128, 1024};
inline constexpr int kTableMemoryBytes = 2048;
inline constexpr int kMaxChainLength = 4;

struct Hardware {
  int macs;
  int decoders;  // of weights
  int sram_ports;
  int ext_ports;
  int ifm_buffer_bytes;
  int accumulator_bytes;
  int output_buffer_bytes;
  int chaining_buffer_bytes;  // of all six slots
  int micro_block_count;
  std::array<Shape3, 3> micro_block_shapes;

  constexpr std::span<const Shape3> micro_blocks() const {
    return std::span(micro_block_shapes).first(micro_block_count);
  }
};

// clang-format off
inline constexpr std::array<Hardware, 5> kHardware = {{
    { 128, 1, 2, 1,  8192,   8192, 2048,   768, 2, {{{1, 2,  8}, {1, 1, 16}}}},
    { 256, 1, 2, 1, 16384,  16384, 2048,  1536, 3, {{{2, 2,  8}, {1, 4,  8}, {1, 2, 16}}}},
    { 512, 2, 2, 1, 16384,  32768, 4096,  3072, 2, {{{2, 2, 16}, {1, 4, 16}}}},
    {1024, 4, 2, 2, 16384,  65536, 4096,  6144, 3, {{{2, 4, 16}, {2, 2, 32}, {1, 4, 32}}}},
    {2048, 4, 4, 2, 32768, 131072, 8192, 12288, 3, {{{4, 4, 16}, {2, 2, 64}, {1, 4, 64}}}},
}};
// clang-format on

const Hardware& hardware_of(const NpuConfig& config);

// Whether Vela would use the micro-block, which is one of the configuration's, for the operation.
bool suits(const NpuConfig& config, const Shape3& micro_block, const KernelOperation& op);
// The operation's own, or else the first that suits it.
Shape3 micro_block_of(const NpuConfig& config, const KernelOperation& op);

// The input channels of one job. An operation that reduces depth takes a job for each such slice.
int ifm_slice_depth(const NpuConfig& config, const KernelOperation& op);
// What one block takes of the accumulators.
std::int64_t accumulator_demand(const KernelOperation& op);

}  // namespace npusim::u85
