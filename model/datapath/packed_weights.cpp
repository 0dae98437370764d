#include "model/datapath/packed_weights.h"

#include <fmt/format.h>
#include <npusim/model/error.h>

#include <algorithm>

#include "model/weights/mlw_decoder.h"

namespace npusim {
namespace {

constexpr std::uint64_t kMostWeights = std::uint64_t{1} << 29;

std::vector<std::int16_t> decode_core(const WeightGeometry& geometry, int core,
                                      std::span<const std::uint8_t> encoded) {
  const std::uint64_t wanted = geometry.stream_length(core);
  if (wanted == 0) return {};
  if (wanted > kMostWeights) {
    throw DeviceFault({.kind = FaultKind::BadWeights,
                       .cause = fmt::format("the operation takes {} weights, and the limit is {}",
                                            wanted, kMostWeights)});
  }
  std::vector<std::int16_t> decoded = decode_mlw(encoded, wanted);
  if (decoded.size() != wanted) {
    throw DeviceFault(
        {.kind = FaultKind::BadWeights,
         .cause = fmt::format("the weight stream of core {} holds {} weights, but the operation's "
                              "kernel, depths and OFM block take {}",
                              core, decoded.size(), wanted)});
  }
  return decoded;
}

bool all_fit_int8(const std::vector<std::int16_t>& weights) {
  std::uint16_t bits = 0;
  for (const std::int16_t weight : weights) bits |= static_cast<std::uint16_t>(weight + 128);
  return bits < 256;
}

}  // namespace

PackedWeights::PackedWeights(const WeightFormat& format, const EncodedWeights& encoded)
    : format_(format) {
  const WeightGeometry& geometry = format.geometry;
  std::array<std::vector<std::int16_t>, 2> decoded;
  for (int core = 0; core < geometry.cores; ++core) {
    decoded[core] = decode_core(geometry, core, encoded[core]);
    encoded_[core].assign(encoded[core].begin(), encoded[core].end());
  }
  if (format.prefer_bytes && std::ranges::all_of(decoded, all_fit_int8)) element_bytes_ = 1;
  dense_rows_ = format.dense_rows && (!geometry.depthwise || element_bytes_ == 1);
  tap_pitch_ = dense_rows_ ? geometry.ifm_depth : round_up(geometry.ifm_depth, group_size());
  row_pitch_ = round_up(geometry.taps_x * tap_pitch_, group_size());
  groups_ = geometry.taps_y * row_pitch_ / group_size();
  sums_.resize(round_up(geometry.ofm_depth, kBrickDepth));
  lanes_.reserve(sums_.size() * groups_ * sizeof(std::int32_t));
  for (int core = 0; core < geometry.cores; ++core) {
    element_bytes_ == 1 ? pack<std::int8_t>(core, decoded[core])
                        : pack<std::int16_t>(core, decoded[core]);
  }
  element_bytes_ == 1 ? add_up_channels<std::int8_t>() : add_up_channels<std::int16_t>();
}

template <typename Element>
void PackedWeights::pack(int core, const std::vector<std::int16_t>& decoded) {
  constexpr int kGroup = 4 / sizeof(Element);
  Element* const packed = lanes_.data<Element>();
  const std::int16_t* next = decoded.data();
  for_each_weight_run(format_.geometry, core, [&](const WeightRun& run) {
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
  });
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

bool PackedWeights::made_from(const EncodedWeights& encoded) const {
  return std::equal(encoded[0].begin(), encoded[0].end(), encoded_[0].begin(), encoded_[0].end()) &&
         std::equal(encoded[1].begin(), encoded[1].end(), encoded_[1].begin(), encoded_[1].end());
}

std::size_t PackedWeights::memory_bytes() const {
  return lanes_.capacity() + encoded_[0].size() + encoded_[1].size();
}

}  // namespace npusim
