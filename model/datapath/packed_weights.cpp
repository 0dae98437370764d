#include "model/datapath/packed_weights.h"

#include <algorithm>

#include "model/base/integers.h"
#include "model/core/family.h"

namespace npusim {
namespace {

bool all_fit_int8(const std::vector<std::int16_t>& weights) {
  std::uint16_t bits = 0;
  for (const std::int16_t weight : weights) bits |= static_cast<std::uint16_t>(weight + 128);
  return bits < 256;
}

}  // namespace

PackedWeights::PackedWeights(const NpuConfig& config, const KernelOperation& op,
                             const WeightFormat& format, const StreamBytes& encoded)
    : format_(format), encoded_(encoded) {
  const WeightLayout& layout = format.layout;
  const WeightSource& source = family_of(config).weights();
  const DecodedWeights decoded = source.decode(config, op, encoded);
  if (format.prefer_bytes && std::ranges::all_of(decoded, all_fit_int8)) element_bytes_ = 1;
  dense_rows_ = format.dense_rows && (!layout.depthwise || element_bytes_ == 1);
  tap_pitch_ = dense_rows_ ? layout.ifm_depth : round_up(layout.ifm_depth, group_size());
  row_pitch_ = round_up(layout.taps_x * tap_pitch_, group_size());
  groups_ = layout.taps_y * row_pitch_ / group_size();
  sums_.resize(round_up(layout.ofm_depth, kBrickDepth));
  lanes_.reserve(sums_.size() * groups_ * sizeof(std::int32_t));
  source.place(
      config, op, decoded, [this](std::span<const WeightRun> runs, const std::int16_t* first) {
        element_bytes_ == 1 ? pack<std::int8_t>(runs, first) : pack<std::int16_t>(runs, first);
      });
  element_bytes_ == 1 ? add_up_channels<std::int8_t>() : add_up_channels<std::int16_t>();
}

template <typename Element>
void PackedWeights::pack(std::span<const WeightRun> runs, const std::int16_t* next) {
  constexpr int kGroup = 4 / sizeof(Element);
  Element* const packed = lanes_.data<Element>();
  for (const WeightRun& run : runs) {
    const int k = position(run.tap_y, run.tap_x, run.ifm_c);
    if (run.valid == 8 && k % kGroup == 0) {
      std::array<Element, 8> narrow;
      for (int i = 0; i < 8; ++i) narrow[i] = static_cast<Element>(next[i]);
      Element* const first = packed + index<kGroup>(run.ofm_c, k);
      for (int i = 0; i < 8; i += kGroup) std::copy_n(&narrow[i], kGroup, first + i * kBrickDepth);
    } else {
      for (int i = 0; i < run.valid; ++i) {
        packed[index<kGroup>(run.ofm_c, k + i)] = static_cast<Element>(next[i]);
      }
    }
    next += run.length;
  }
}

template <typename Element>
void PackedWeights::add_up_channels() {
  constexpr int kGroup = 4 / sizeof(Element);
  constexpr int kRow = kBrickDepth * kGroup;
  constexpr int kChunk = 128;  // weights whose sum fits 16 bits, which vectorizes well
  const Element* row = lanes_.data<Element>();
  for (std::size_t first = 0; first < sums_.size(); first += kBrickDepth) {
    for (int group = 0; group < groups_;) {
      std::array<std::int16_t, kRow> total = {};
      std::array<std::int16_t, kRow> positive = {};
      for (const int end = std::min(groups_, group + kChunk); group < end; ++group, row += kRow) {
        for (int i = 0; i < kRow; ++i) {
          total[i] += row[i];
          positive[i] += std::max<std::int16_t>(row[i], 0);
        }
      }
      for (int i = 0; i < kRow; ++i) {
        sums_[first + i / kGroup].positive += positive[i];
        sums_[first + i / kGroup].negative += total[i] - positive[i];
      }
    }
  }
}

std::size_t PackedWeights::memory_bytes() const { return lanes_.capacity() + encoded_.size(); }

}  // namespace npusim
