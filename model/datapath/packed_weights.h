#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "model/core/weight_source.h"
#include "model/datapath/aligned_buffer.h"

namespace npusim {

// What the packing of a weight stream depends on, besides its bytes.
struct WeightFormat {
  WeightLayout layout;
  // The taps of a kernel row follow each other without padding, as a shallow input's pixels do.
  // For depthwise this holds only if the weights fit int8.
  bool dense_rows = false;
  bool prefer_bytes = false;  // pack int8 if every weight fits

  bool operator==(const WeightFormat&) const = default;
};

// A copy of what an operation's streams held, to tell whether they still do.
class StreamCopy {
 public:
  StreamCopy() = default;
  explicit StreamCopy(const StreamBytes& streams) {
    for (std::size_t i = 0; i < streams.size(); ++i) {
      bytes_[i].assign(streams[i].begin(), streams[i].end());
    }
  }

  bool equals(const StreamBytes& streams) const {
    return std::ranges::equal(bytes_, streams, [](const auto& kept, const auto& now) {
      return std::equal(kept.begin(), kept.end(), now.begin(), now.end());
    });
  }
  std::size_t size() const {
    std::size_t total = 0;
    for (const auto& stream : bytes_) total += stream.size();
    return total;
  }

 private:
  std::array<std::vector<std::uint8_t>, kMaxWeightStreams> bytes_;
};

// Decoded weights in the order of the vector loops: for each brick of output channels, for each
// group of inputs, 16 lanes of 32 bits.
class PackedWeights {
 public:
  struct ChannelSums {
    std::int64_t positive = 0;
    std::int64_t negative = 0;  // zero or less
  };

  // Throws DeviceFault.
  PackedWeights(const NpuConfig& config, const KernelOperation& op, const WeightFormat& format,
                const StreamBytes& encoded);

  bool made_from(const StreamBytes& encoded) const { return encoded_.equals(encoded); }
  const WeightFormat& format() const { return format_; }
  std::size_t memory_bytes() const;

  int element_bytes() const { return element_bytes_; }
  int group_size() const { return 4 / element_bytes_; }
  bool dense_rows() const { return dense_rows_; }
  int groups() const { return groups_; }
  const std::int32_t* lanes(int brick) const {
    return lanes_.data<std::int32_t>() + std::int64_t{brick} * groups_ * kBrickDepth;
  }
  const ChannelSums& sums(int c) const { return sums_[c]; }

  int at(int c, int tap_y, int tap_x, int ifm_c) const {
    const int k = position(tap_y, tap_x, ifm_c);
    return element_bytes_ == 1 ? lanes_.data<std::int8_t>()[index<4>(c, k)]
                               : lanes_.data<std::int16_t>()[index<2>(c, k)];
  }

 private:
  int position(int tap_y, int tap_x, int ifm_c) const {
    return tap_y * row_pitch_ + tap_x * tap_pitch_ + ifm_c;
  }
  template <unsigned kGroup>
  std::size_t index(unsigned c, unsigned k) const {
    const std::size_t group = std::size_t{c / kBrickDepth} * groups_ + k / kGroup;
    return (group * kBrickDepth + c % kBrickDepth) * kGroup + k % kGroup;
  }
  template <typename Element>
  void pack(std::span<const WeightRun> runs, const std::int16_t* next);
  template <typename Element>
  void add_up_channels();

  WeightFormat format_;
  StreamCopy encoded_;
  int element_bytes_ = 2;
  bool dense_rows_ = false;
  int tap_pitch_ = 0;  // in weights
  int row_pitch_ = 0;
  int groups_ = 0;
  AlignedBuffer lanes_;
  std::vector<ChannelSums> sums_;
};

}  // namespace npusim
