#include "driver/codegen/u55/target.h"

#include <algorithm>

#include "driver/codegen/u55/blocks.h"
#include "model/base/integers.h"
#include "model/u55/scale_record.h"
#include "model/u55/weight_order.h"

namespace npusim::driver::u55 {
namespace {

using npusim::u55::ScaleRecord;
using npusim::u55::WeightGeometry;

std::vector<std::int16_t> weights_in_stream_order(const Filter& filter,
                                                  const WeightGeometry& geometry, int core,
                                                  int first_channel) {
  std::vector<std::int16_t> ordered(geometry.stream_length(core));
  std::int16_t* next = ordered.data();
  for_each_weight_run(geometry, core, [&](const WeightRun& run) {
    copy_weight_run(filter, first_channel, run, next);
  });
  return ordered;
}

EncodedFilter encode_filter_channels(const Filter& filter, const WeightGeometry& geometry,
                                     int first_channel) {
  EncodedFilter encoded;
  std::vector<std::uint8_t>& bytes = encoded.bytes;
  for (int core = 0; core < geometry.cores; ++core) {
    const int channels = geometry.core_channels(core);
    const std::size_t records = bytes.size();
    bytes.resize(records + round_up(channels * kScaleRecordBytes, 16));
    for (int i = 0; i < channels; ++i) {
      const ChannelScale& channel = filter.channels()[first_channel + i * geometry.cores + core];
      ScaleRecord{channel.bias, channel.scale}.write(&bytes[records + i * kScaleRecordBytes]);
    }
    encoded.scales.at(core) = {records, bytes.size()};
    encoded.weights.at(core) =
        append_weights(weights_in_stream_order(filter, geometry, core, first_channel), encoded);
  }
  return encoded;
}

class Target final : public CodegenTarget {
 public:
  void complete(const NpuConfig& config, const std::optional<Filter>& /*filter*/,
                KernelOperation& op) const override {
    op.cores = has_weights(op.kind) ? config.cores : 1;
    if (element_bytes(op.ifm.type) == 2 && (has_weights(op.kind) || reduces_depth(op.kind))) {
      op.accumulator_bits = 40;
    }
  }

  std::vector<BlockChoice> ranked_blocks(const NpuConfig& config, const KernelOperation& op,
                                         const Schedule& schedule) const override {
    return u55::ranked_blocks(config, op, schedule);
  }

  void assign_block(const NpuConfig& config, const Schedule& schedule,
                    KernelOperation& op) const override {
    u55::assign_block(config, schedule, op);
  }

  EncodedFilter encode_filter(const NpuConfig& config, const KernelOperation& op,
                              const Filter& filter, int first_channel) const override {
    return encode_filter_channels(filter, WeightGeometry::of(config, op), first_channel);
  }

  void attach_filter(const EncodedFilter& encoded, const RegionSpan& place,
                     KernelOperation& op) const override {
    for (int core = 0; core < op.cores; ++core) {
      op.weights.at(core) = part_of(place, encoded.weights.at(core));
      op.scales.at(core) = part_of(place, encoded.scales.at(core));
    }
  }

  int table_number(std::uint64_t offset, std::uint64_t /*table_bytes*/) const override {
    return static_cast<int>(offset / 256);
  }

  // Each slice is a command of its own, and on a U65 those come from DRAM.
  std::uint64_t prefetch_slice_bytes(const NpuConfig& config) const override {
    return config.product == Product::U55 ? 8 << 10 : 32 << 10;
  }
};

}  // namespace

const CodegenTarget& target() {
  static const Target instance;
  return instance;
}

}  // namespace npusim::driver::u55
