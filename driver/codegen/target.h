// All that differs between NPU families in the code generator.
#pragma once

#include <npusim/driver/program.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "model/core/weight_source.h"

namespace npusim::driver {

struct BlockChoice {
  Shape3 block;
  WeightOrder order = WeightOrder::DepthFirst;
  double estimated_cycles = 0;
};

// The scale records and weights of every stream in one piece, so that one DMA moves them.
struct EncodedFilter {
  std::vector<std::uint8_t> bytes;
  std::array<ByteRange, kMaxWeightStreams> scales;
  std::array<ByteRange, kMaxWeightStreams> weights;
};

class CodegenTarget {
 public:
  virtual ~CodegenTarget() = default;

  // Sets what follows from the operation's types on this hardware: its cores and accumulator.
  // Throws Error if no accumulator suits the filter.
  virtual void complete(const NpuConfig& config, const std::optional<Filter>& filter,
                        KernelOperation& op) const = 0;
  // The legal blocks and weight orders that agree with the schedule, the most promising first. Of
  // blocks that cut the OFM into equally many parts it lists the smallest.
  virtual std::vector<BlockChoice> ranked_blocks(const NpuConfig& config, const KernelOperation& op,
                                                 const Schedule& schedule) const = 0;
  // Gives the operation the best of those, lays out its buffers, and restates it in this hardware's
  // terms. Throws Error if the schedule's block is illegal or none fits.
  virtual void assign_block(const NpuConfig& config, const Schedule& schedule,
                            KernelOperation& op) const = 0;

  // The filter's channels from `first_channel` on, as many as the operation has.
  virtual EncodedFilter encode_filter(const NpuConfig& config, const KernelOperation& op,
                                      const Filter& filter, int first_channel) const = 0;
  // Points the operation at the encoded filter, which lies at `place`.
  virtual void attach_filter(const EncodedFilter& encoded, const RegionSpan& place,
                             KernelOperation& op) const = 0;
  // The number by which an operation names the table that starts this many bytes into the tables.
  virtual int table_number(std::uint64_t offset, std::uint64_t table_bytes) const = 0;
  // The table of an activation that assign_block() has turned into a lookup.
  virtual std::span<const std::uint8_t> own_table(Activation::Function /*function*/) const {
    return {};
  }
  // How many bytes of weights an untuned operation should prefetch at a time.
  virtual std::uint64_t prefetch_slice_bytes(const NpuConfig& config) const = 0;
};

// What the targets share.

// The multiples of `step`, up to `limit`, that each cut `size` into fewer parts than the one
// before.
std::vector<int> block_extents(int size, int step, int limit);
std::vector<WeightOrder> weight_orders(const KernelOperation& op, const Schedule& schedule);
// Bytes on the bus for one pixel of a block, which moves whole beats.
double pixel_bytes(const NpuConfig& config, const FeatureMap& map, int depth);
// Copies a run from the filter, whose channels count from `first_channel`, and steps over it.
void copy_weight_run(const Filter& filter, int first_channel, const WeightRun& run,
                     std::int16_t*& next);
// Appends a stream to the encoded bytes, and returns where it lies.
ByteRange append_weights(std::span<const std::int16_t> ordered, EncodedFilter& encoded);
RegionSpan part_of(const RegionSpan& place, const ByteRange& range);

// The registry, in driver/families.cpp.
const CodegenTarget& codegen_target(const NpuConfig& config);

}  // namespace npusim::driver
