#include "model/u85/weights.h"

#include <fmt/format.h>

#include <algorithm>

#include "model/u85/fast_weights.h"
#include "model/u85/scale_record.h"
#include "model/u85/weight_order.h"
#include "model/weights/mlw_decoder.h"

namespace npusim::u85 {
namespace {

// One fast stream holds the sequences of all decoders, a piece of each in turn.
DecodedWeights deal_out(const WeightGeometry& g, std::vector<std::int16_t> weights) {
  DecodedWeights decoded;
  if (g.decoders == 1) {
    decoded[0] = std::move(weights);
    return decoded;
  }
  const int piece = g.micro_block_depth * g.group * g.tap_multiple / g.decoders;
  for (int decoder = 0; decoder < g.decoders; ++decoder) {
    decoded[decoder].reserve(weights.size() / g.decoders);
  }
  for (auto next = weights.begin(); next != weights.end();) {
    for (int decoder = 0; decoder < g.decoders; ++decoder, next += piece) {
      decoded[decoder].insert(decoded[decoder].end(), next, next + piece);
    }
  }
  return decoded;
}

void check_sparsity(const std::vector<std::int16_t>& weights, int decoder) {
  for (std::size_t i = 0; i < weights.size(); i += 4) {
    if (std::count(&weights[i], &weights[i] + 4, 0) >= 2) continue;
    reject_weights(
        fmt::format("WEIGHT_FORMAT says 2:4 sparse, but fewer than two of weights {} to "
                    "{} of decoder {} are zero",
                    i, i + 3, decoder));
  }
}

class DecoderWeights final : public WeightSource {
 public:
  WeightStreams streams(const KernelOperation& op) const override {
    WeightStreams found;
    for (int stream = 0; has_weights(op.kind) && stream < kMaxWeightStreams; ++stream) {
      found[stream].weights = weight_span(op, stream);
      found[stream].used = stream == 0 || found[stream].weights.bytes > 0;
    }
    if (op.reads_scale_records()) {
      found[0] = {found[0].weights, op.scales[0], op.ofm.shape.depth, true};
    }
    return found;
  }

  WeightLayout layout(const NpuConfig& config, const KernelOperation& op) const override {
    const WeightGeometry g = WeightGeometry::of(config, op);
    const int format = static_cast<int>(op.weight_coding) + 2 * op.accumulator_bits;
    return {
        g.depthwise,
        g.ofm_depth,
        g.ifm_depth,
        g.taps_y,
        g.taps_x,
        {g.sub_kernel_y, g.sub_kernel_x, g.stride_y, g.stride_x, g.block_depth, g.micro_block_depth,
         g.decoders, g.slice, g.group, g.run, g.tap_multiple + 16 * g.extra_taps, format}};
  }

  DecodedWeights decode(const NpuConfig& config, const KernelOperation& op,
                        const StreamBytes& encoded) const override {
    const WeightGeometry g = WeightGeometry::of(config, op);
    const std::uint64_t length = g.stream_length();
    check_weight_count(length * g.decoders);
    DecodedWeights decoded;
    if (op.weight_coding == WeightCoding::Fast) {
      decoded = deal_out(g, decode_fast_weights(encoded[0], length * g.decoders));
    }
    for (int decoder = 0; decoder < g.decoders; ++decoder) {
      if (op.weight_coding == WeightCoding::Standard) {
        decoded[decoder] = decode_mlw(encoded[decoder], length);
        check_decoded_count("decoder", decoder, decoded[decoder].size(), length);
      }
      if (op.sparse_weights) check_sparsity(decoded[decoder], decoder);
    }
    return decoded;
  }

  void place(const NpuConfig& config, const KernelOperation& op, const DecodedWeights& decoded,
             const WeightRunSink& sink) const override {
    const WeightGeometry g = WeightGeometry::of(config, op);
    for (int decoder = 0; decoder < g.decoders; ++decoder) {
      place_in_batches([&](const auto& visit) { for_each_weight_run(g, decoder, visit); },
                       decoded[decoder].data(), sink);
    }
  }

  std::vector<OutputScaling> read_records(const KernelOperation& op,
                                          const StreamBytes& records) const override {
    std::vector<OutputScaling> channels(op.ofm.shape.depth);
    for (std::size_t c = 0; c < channels.size(); ++c) {
      channels[c] = read_scale_record(&records[0][kScaleRecordBytes * c], op.accumulator_bits);
    }
    return channels;
  }
};

}  // namespace

const WeightSource& weight_source() {
  static const DecoderWeights source;
  return source;
}

}  // namespace npusim::u85
