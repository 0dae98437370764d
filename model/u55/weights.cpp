#include "model/u55/weights.h"

#include "model/base/integers.h"
#include "model/u55/scale_record.h"
#include "model/u55/weight_order.h"
#include "model/weights/mlw_decoder.h"

namespace npusim::u55 {
namespace {

std::vector<std::int16_t> decode_core(const WeightGeometry& geometry, int core,
                                      std::span<const std::uint8_t> encoded) {
  const std::uint64_t wanted = geometry.stream_length(core);
  if (wanted == 0) return {};
  check_weight_count(wanted);
  std::vector<std::int16_t> decoded = decode_mlw(encoded, wanted);
  check_decoded_count("core", core, decoded.size(), wanted);
  return decoded;
}

// Each core has a stream and records of its own, for every cores-th channel.
class MlwWeights final : public WeightSource {
 public:
  WeightStreams streams(const KernelOperation& op) const override {
    WeightStreams found;
    for (int core = 0; has_weights(op.kind) && core < op.cores; ++core) {
      const int channels = ceil_div(op.ofm.shape.depth - core, op.cores);
      found[core] = {op.weights[core], op.scales[core], channels, channels > 0};
    }
    return found;
  }

  WeightLayout layout(const NpuConfig& config, const KernelOperation& op) const override {
    const WeightGeometry g = WeightGeometry::of(config, op);
    return {g.depthwise,
            g.ofm_depth,
            g.ifm_depth,
            g.taps_y,
            g.taps_x,
            {static_cast<int>(g.order), g.sub_kernel_y, g.sub_kernel_x, g.block_depth,
             g.micro_block_depth, g.ifm_bytes, g.cores}};
  }

  DecodedWeights decode(const NpuConfig& config, const KernelOperation& op,
                        const StreamBytes& encoded) const override {
    const WeightGeometry geometry = WeightGeometry::of(config, op);
    DecodedWeights decoded;
    for (int core = 0; core < op.cores; ++core) {
      decoded[core] = decode_core(geometry, core, encoded[core]);
    }
    return decoded;
  }

  void place(const NpuConfig& config, const KernelOperation& op, const DecodedWeights& decoded,
             const WeightRunSink& sink) const override {
    const WeightGeometry geometry = WeightGeometry::of(config, op);
    for (int core = 0; core < op.cores; ++core) {
      place_in_batches([&](const auto& visit) { for_each_weight_run(geometry, core, visit); },
                       decoded[core].data(), sink);
    }
  }

  std::vector<OutputScaling> read_records(const KernelOperation& op,
                                          const StreamBytes& records) const override {
    std::vector<OutputScaling> channels(op.ofm.shape.depth);
    for (int c = 0; c < op.ofm.shape.depth; ++c) {
      const std::size_t first = std::size_t{kScaleRecordBytes} * (c / op.cores);
      const ScaleRecord record = ScaleRecord::read(&records[c % op.cores][first]);
      channels[c] = {record.bias, record.scale};
    }
    return channels;
  }
};

}  // namespace

const WeightSource& weight_source() {
  static const MlwWeights source;
  return source;
}

}  // namespace npusim::u55
