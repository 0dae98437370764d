#include "driver/codegen/filter.h"

#include <fmt/format.h>
#include <npusim/model/error.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>

#include "model/core/family.h"
#include "model/weights/mlw_encoder.h"

namespace npusim::driver {

struct Filter::Data {
  struct Encoding {
    const CodegenTarget* target;
    WeightLayout layout;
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
                                                           const NpuConfig& config,
                                                           const KernelOperation& op,
                                                           int first_channel) {
  const CodegenTarget& target = codegen_target(config);
  const WeightLayout layout = family_of(config).weights().layout(config, op);
  Filter::Data& data = *filter.data_;
  const std::scoped_lock lock(data.mutex);
  for (const Filter::Data::Encoding& known : data.encodings) {
    if (known.first_channel == first_channel && known.target == &target && known.layout == layout)
      return known.result;
  }
  auto result = std::make_shared<const EncodedFilter>(
      target.encode_filter(config, op, filter, first_channel));
  data.encodings.push_back({&target, layout, first_channel, result});
  return result;
}

void FilterEncoder::forget(const Filter& filter) {
  const std::scoped_lock lock(filter.data_->mutex);
  filter.data_->encodings.clear();
}

}  // namespace npusim::driver
