#include "driver/codegen/filter.h"

#include <fmt/format.h>
#include <npusim/model/error.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>

#include "model/weights/mlw_encoder.h"
#include "model/weights/scale_record.h"

namespace npusim::driver {

struct Filter::Data {
  struct Encoding {
    WeightGeometry geometry;
    int first_channel;
    std::shared_ptr<const EncodedFilter> result;
  };

  Shape3 taps;
  std::vector<std::int16_t> weights;
  std::vector<ChannelScale> channels;
  std::mutex mutex;
  std::vector<Encoding> encodings;
};

namespace {

constexpr std::int64_t kMaxWeightSum = std::int64_t{127} * 65536;
constexpr std::int64_t kBiasLimit = std::int64_t{1} << 39;

void check_filter_channel(std::size_t index, const ChannelScale& channel,
                          std::span<const std::int16_t> weights) {
  if (channel.bias < -kBiasLimit || channel.bias >= kBiasLimit) {
    throw Error(fmt::format("bias {} of channel {} exceeds the hardware limit of 40 bits",
                            channel.bias, index));
  }
  if (channel.scale.shift < 0 || channel.scale.shift > 63) {
    throw Error(fmt::format("shift {} of channel {} is outside the hardware limit of 0 to 63",
                            channel.scale.shift, index));
  }
  std::int64_t sum = 0;
  for (const int weight : weights) {
    if (std::abs(weight) > kMaxWeight) {
      throw Error(fmt::format("weight {} of channel {} exceeds the hardware limit of {}", weight,
                              index, kMaxWeight));
    }
    sum += std::abs(weight);
  }
  if (sum > kMaxWeightSum) {
    throw Error(
        fmt::format("the weight magnitudes of channel {} sum to {}, above the hardware limit of {}",
                    index, sum, kMaxWeightSum));
  }
}

std::vector<std::int16_t> weights_in_stream_order(const Filter& filter,
                                                  const WeightGeometry& geometry, int core,
                                                  int first_channel) {
  const Shape3& taps = filter.taps();
  const std::int16_t* source = filter.weights().data() + first_channel * taps.elements();
  std::vector<std::int16_t> ordered(geometry.stream_length(core));
  std::int16_t* next = ordered.data();
  for_each_weight_run(geometry, core, [&](const WeightRun& run) {
    if (run.valid > 0) {
      const std::int64_t tap = (std::int64_t{run.ofm_c} * taps.height + run.tap_y) * taps.width;
      std::copy_n(source + (tap + run.tap_x) * taps.depth + run.ifm_c, run.valid, next);
    }
    next += run.length;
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
    const std::vector<std::uint8_t> stream =
        encode_mlw(weights_in_stream_order(filter, geometry, core, first_channel));
    encoded.weights.at(core) = {bytes.size(), bytes.size() + stream.size()};
    bytes.insert(bytes.end(), stream.begin(), stream.end());
  }
  return encoded;
}

}  // namespace

Filter::Filter(Shape3 taps, std::vector<std::int16_t> weights, std::vector<ChannelScale> channels) {
  const std::int64_t count = element_count(
      Shape{static_cast<std::int64_t>(channels.size()), taps.height, taps.width, taps.depth});
  if (count != std::ssize(weights)) {
    throw Error(fmt::format("a filter of {} channels and {}x{}x{} taps needs {} weights, not {}",
                            channels.size(), taps.height, taps.width, taps.depth, count,
                            weights.size()));
  }
  for (std::size_t i = 0; i < channels.size(); ++i) {
    check_filter_channel(i, channels[i],
                         std::span(weights).subspan(i * taps.elements(), taps.elements()));
  }
  data_ = std::make_shared<Data>();
  data_->taps = taps;
  data_->weights = std::move(weights);
  data_->channels = std::move(channels);
}

const Shape3& Filter::taps() const { return data_->taps; }
std::span<const std::int16_t> Filter::weights() const { return data_->weights; }
std::span<const ChannelScale> Filter::channels() const { return data_->channels; }

std::shared_ptr<const EncodedFilter> FilterEncoder::encode(const Filter& filter,
                                                           const WeightGeometry& geometry,
                                                           int first_channel) {
  Filter::Data& data = *filter.data_;
  const std::scoped_lock lock(data.mutex);
  for (const Filter::Data::Encoding& known : data.encodings) {
    if (known.first_channel == first_channel && known.geometry == geometry) return known.result;
  }
  auto result = std::make_shared<const EncodedFilter>(
      encode_filter_channels(filter, geometry, first_channel));
  data.encodings.push_back({geometry, first_channel, result});
  return result;
}

void FilterEncoder::forget(const Filter& filter) {
  const std::scoped_lock lock(filter.data_->mutex);
  filter.data_->encodings.clear();
}

}  // namespace npusim::driver
