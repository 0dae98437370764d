#include "driver/codegen/u85/target.h"

#include "driver/codegen/u85/blocks.h"
#include "driver/codegen/u85/restate.h"
#include "model/base/integers.h"
#include "model/u85/scale_record.h"
#include "model/u85/weight_order.h"
#include "model/u85/weights.h"

namespace npusim::driver::u85 {
namespace {

class Target final : public CodegenTarget {
 public:
  void complete(const NpuConfig& /*config*/, const std::optional<Filter>& filter,
                KernelOperation& op) const override {
    op.cores = 1;
    op.micro_block.reset();
    op.weight_coding = WeightCoding::Standard;
    op.accumulator_bits = accumulator_bits_for(op, filter);
  }

  std::vector<BlockChoice> ranked_blocks(const NpuConfig& config, const KernelOperation& op,
                                         const Schedule& schedule) const override {
    return u85::ranked_blocks(config, op, schedule);
  }

  void assign_block(const NpuConfig& config, const Schedule& schedule,
                    KernelOperation& op) const override {
    op = restated(config, op);
    u85::assign_block(config, schedule, op);
  }

  EncodedFilter encode_filter(const NpuConfig& config, const KernelOperation& op,
                              const Filter& filter, int first_channel) const override {
    const auto geometry = npusim::u85::WeightGeometry::of(config, op);
    EncodedFilter encoded;
    encoded.bytes.resize(round_up(geometry.ofm_depth * kScaleRecordBytes, 16));
    encoded.scales[0] = {0, encoded.bytes.size()};
    for (int c = 0; c < geometry.ofm_depth; ++c) {
      const auto& [bias, scale] = filter.channels()[first_channel + c];
      npusim::u85::write_scale_record({bias, scale_in_record(scale, op.accumulator_bits)},
                                      op.accumulator_bits,
                                      &encoded.bytes[std::size_t{kScaleRecordBytes} * c]);
    }
    for (int decoder = 0; decoder < geometry.decoders; ++decoder) {
      std::vector<std::int16_t> ordered(geometry.stream_length());
      std::int16_t* next = ordered.data();
      for_each_weight_run(geometry, decoder, [&](const WeightRun& run) {
        copy_weight_run(filter, first_channel, run, next);
      });
      encoded.weights.at(decoder) = append_weights(ordered, encoded);
    }
    return encoded;
  }

  void attach_filter(const EncodedFilter& encoded, const RegionSpan& place,
                     KernelOperation& op) const override {
    op.scales[0] = part_of(place, encoded.scales[0]);
    for (int stream = 0; stream < kMaxWeightStreams; ++stream) {
      npusim::u85::weight_span(op, stream) = part_of(place, encoded.weights.at(stream));
    }
  }

  int table_number(std::uint64_t offset, std::uint64_t table_bytes) const override {
    return static_cast<int>(offset / table_bytes);
  }

  std::span<const std::uint8_t> own_table(Activation::Function function) const override {
    return curve_table(function);
  }

  // Each slice is a command of its own, and those come from DRAM.
  std::uint64_t prefetch_slice_bytes(const NpuConfig& /*config*/) const override {
    return 32 << 10;
  }
};

}  // namespace

const CodegenTarget& target() {
  static const Target instance;
  return instance;
}

}  // namespace npusim::driver::u85
