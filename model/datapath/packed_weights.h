#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "model/datapath/aligned_buffer.h"
#include "model/weights/weight_order.h"

namespace npusim {

// What the packing of a weight stream depends on, besides its bytes.
struct WeightFormat {
  WeightGeometry geometry;
  // The taps of a kernel row follow each other without padding, as a shallow input's pixels do.
  // For depthwise this holds only if the weights fit int8.
  bool dense_rows = false;
  bool prefer_bytes = false;  // pack int8 if every weight fits

  bool operator==(const WeightFormat&) const = default;
};

using EncodedWeights = std::array<std::span<const std::uint8_t>, 2>;  // by core

// Decoded weights in the order of the vector loops: for each brick of output channels, for each
// group of inputs, 16 lanes of 32 bits.
class PackedWeights {
 public:
  struct ChannelSums {
    std::int64_t positive = 0;
    std::int64_t negative = 0;  // zero or less
  };

  // Throws DeviceFault.
  PackedWeights(const WeightFormat& format, const EncodedWeights& encoded);

  bool made_from(const EncodedWeights& encoded) const;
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
  void pack(int core, const std::vector<std::int16_t>& decoded);
  template <typename Element>
  void add_up_channels();

  WeightFormat format_;
  std::array<std::vector<std::uint8_t>, 2> encoded_;
  int element_bytes_ = 2;
  bool dense_rows_ = false;
  int tap_pitch_ = 0;  // in weights
  int row_pitch_ = 0;
  int groups_ = 0;
  AlignedBuffer lanes_;
  std::vector<ChannelSums> sums_;
};

}  // namespace npusim
