// A family's weight formats and orders, as the datapath and the sanitizer need them.
#pragma once

#include <npusim/model/memory.h>
#include <npusim/model/operation.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace npusim {

inline constexpr int kMaxWeightStreams = 4;
inline constexpr int kScaleRecordBytes = 10;

// What one weight decoder reads.
struct WeightStream {
  RegionSpan weights;
  RegionSpan scales;  // empty where another stream has the records of all channels
  int records = 0;    // how many of them the operation uses
  bool used = false;  // a stream without channels is named by the registers, but never read
};
using WeightStreams = std::array<WeightStream, kMaxWeightStreams>;
using StreamBytes = std::array<std::span<const std::uint8_t>, kMaxWeightStreams>;
using DecodedWeights = std::array<std::vector<std::int16_t>, kMaxWeightStreams>;

// Whether any weight or scale record lies in the range.
inline bool reads_constants_in(const WeightStreams& streams, const ByteRange& range) {
  const auto overlaps = [&](const RegionSpan& span) {
    return range.overlaps({span.address(), span.address() + span.bytes});
  };
  return std::ranges::any_of(streams, [&](const WeightStream& stream) {
    return overlaps(stream.weights) || overlaps(stream.scales);
  });
}

// What the output stage applies to one accumulator.
struct OutputScaling {
  std::int64_t bias = 0;
  Scale scale;
};

// Equal bytes of equal layouts are equal weights.
struct WeightLayout {
  bool depthwise = false;
  int ofm_depth = 1;
  int ifm_depth = 1;  // 1 for depthwise
  int taps_y = 1;
  int taps_x = 1;
  std::array<int, 12> order = {};  // whatever else the family's order and format depend on

  bool operator==(const WeightLayout&) const = default;
};

// The weights of one output channel and tap, for consecutive input channels.
// Those after the first `valid` are padding; the other fields mean nothing if that is 0.
struct WeightRun {
  int ofm_c = 0;
  int tap_y = 0;
  int tap_x = 0;
  int ifm_c = 0;
  int valid = 0;
  int length = 0;
};

// Gets the runs of a stream in order, some at a time, with the first weight of the first.
using WeightRunSink = std::function<void(std::span<const WeightRun>, const std::int16_t*)>;

// What the families' sources share.

// These three throw DeviceFault (BadWeights). `reader` is "core" or "decoder".
[[noreturn]] void reject_weights(std::string cause);
void check_weight_count(std::uint64_t count);
void check_decoded_count(std::string_view reader, int index, std::uint64_t held,
                         std::uint64_t wanted);

// The sum of padded(size) over the pieces of at most `step` that `total` is cut into.
template <typename Padded>
std::uint64_t sum_over_pieces(int total, int step, Padded padded) {
  const int rest = total % step;
  return static_cast<std::uint64_t>(total / step) * padded(step) + (rest > 0 ? padded(rest) : 0);
}

// Hands on the runs that walk(visit) gives, which have one length. They go in batches, since a call
// for each would cost more than its eight weights.
template <typename Walk>
void place_in_batches(const Walk& walk, const std::int16_t* weights, const WeightRunSink& sink) {
  std::array<WeightRun, 256> batch;
  std::size_t count = 0;
  walk([&](const WeightRun& run) {
    batch[count++] = run;
    if (count < batch.size()) return;
    sink(batch, weights);
    weights += count * run.length;
    count = 0;
  });
  sink({batch.data(), count}, weights);
}

class WeightSource {
 public:
  virtual ~WeightSource() = default;

  // All are empty for an operation without weights or scale records.
  virtual WeightStreams streams(const KernelOperation& op) const = 0;
  virtual WeightLayout layout(const NpuConfig& config, const KernelOperation& op) const = 0;
  // The weights in the hardware's order, padding included. Throws DeviceFault (BadWeights).
  virtual DecodedWeights decode(const NpuConfig& config, const KernelOperation& op,
                                const StreamBytes& encoded) const = 0;
  // Says where in the filter each decoded weight belongs.
  virtual void place(const NpuConfig& config, const KernelOperation& op,
                     const DecodedWeights& decoded, const WeightRunSink& sink) const = 0;
  // By output channel.
  virtual std::vector<OutputScaling> read_records(const KernelOperation& op,
                                                  const StreamBytes& records) const = 0;
};

}  // namespace npusim
