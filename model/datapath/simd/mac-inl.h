// The MAC array. Highway includes this once for each target.
#if defined(NPUSIM_SIMD_MAC_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NPUSIM_SIMD_MAC_INL_H
#undef NPUSIM_SIMD_MAC_INL_H
#else
#define NPUSIM_SIMD_MAC_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>

#include "model/base/unaligned.h"
#include "model/datapath/simd/simd_target.h"

HWY_BEFORE_NAMESPACE();
namespace npusim::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Lanes32 = hn::CappedTag<std::int32_t, kBrickDepth>;
using Vec32 = hn::Vec<Lanes32>;
inline constexpr int kLanes = hn::MaxLanes(Lanes32());
inline constexpr int kVectorsPerBrick = kBrickDepth / kLanes;

// sum + the dot product of each lane's group: 4 x (uint8 * int8), or 2 x (int16 * int16).
// vpmaddubsw saturates, so bytes are multiplied only where vpdpbusd exists. The assembly is
// there because with intrinsics g++ 12 copies every accumulator, and so runs out of registers.
template <typename Element>
HWY_INLINE Vec32 dot(Vec32 sum, Vec32 inputs, Vec32 weights) {
#if HWY_TARGET == HWY_AVX3_DL
  if constexpr (sizeof(Element) == 1) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(inputs.raw), "v"(weights.raw));
  } else {
    asm("vpdpwssd %2, %1, %0" : "+v"(sum.raw) : "v"(inputs.raw), "v"(weights.raw));
  }
  return sum;
#elif HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  Vec32 products;
  asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
      : "+v"(sum.raw), "=&v"(products.raw)
      : "v"(inputs.raw), "v"(weights.raw));
  return sum;
#else
  const hn::Repartition<std::int16_t, Lanes32> d16;
  Vec32 upper = hn::Zero(Lanes32());
  const Vec32 lower = hn::ReorderWidenMulAccumulate(Lanes32(), hn::BitCast(d16, inputs),
                                                    hn::BitCast(d16, weights), upper, upper);
  return hn::Add(sum, hn::RearrangeToOddPlusEven(lower, upper));
#endif
}

template <typename Element>
HWY_INLINE Vec32 load_promoted(const std::uint8_t* bytes) {
  const hn::Rebind<Element, Lanes32> narrow;
  const hn::Repartition<std::uint8_t, decltype(narrow)> narrow_bytes;
  const auto elements = hn::BitCast(narrow, hn::LoadU(narrow_bytes, bytes));
  if constexpr (sizeof(Element) == 4) {
    return elements;
  } else {
    return hn::PromoteTo(Lanes32(), elements);
  }
}

// The lane at which a vector starts, when each brick takes `brick_lanes`.
HWY_INLINE std::int64_t vector_lane(int vector, std::int64_t brick_lanes) {
  const unsigned index = vector;
  return index / kVectorsPerBrick * brick_lanes + index % kVectorsPerBrick * kLanes;
}

// How many of a task's vectors hold a channel.
template <typename Task>
HWY_INLINE int used_vectors(const Task& task) {
  return (task.bricks - 1) * kVectorsPerBrick + (task.last_lanes + kLanes - 1) / kLanes;
}

// Covers the pixels with tiles of kMost. The last tile steps back and computes some twice, which
// is cheaper than a loop for every remainder.
template <int kMost, typename Tile>
HWY_INLINE void for_pixel_tiles(int pixels, const Tile& tile) {
  constexpr int kHalf = kMost / 2;
  for (int pixel = 0; pixel < pixels;) {
    const int rest = pixels - pixel;
    if (rest > kHalf && pixels >= kMost) {
      tile.template run<kMost>(std::min(pixel, pixels - kMost));
      pixel += kMost;
    } else if (rest > 1 && pixels >= kHalf) {
      tile.template run<kHalf>(std::min(pixel, pixels - kHalf));
      pixel += kHalf;
    } else {
      tile.template run<1>(pixel++);
    }
  }
}

template <typename Element, int kVectors>
struct ConvolutionTile {
  const MacTask& task;
  int first_vector;

  template <int kPixels>
  HWY_INLINE void run(int first_pixel) const {
    const Lanes32 d;
    const std::uint8_t* inputs[kPixels];
    const std::int32_t* weights[kVectors];
    Vec32 sums[kPixels][kVectors];
    HWY_UNROLL(16)
    for (int v = 0; v < kVectors; ++v) {
      weights[v] = task.weights + vector_lane(first_vector + v, task.weight_brick_lanes);
      const Vec32 initial = hn::LoadU(d, task.initial + (first_vector + v) * kLanes);
      HWY_UNROLL(16)
      for (int p = 0; p < kPixels; ++p) sums[p][v] = initial;
    }
    HWY_UNROLL(16)
    for (int p = 0; p < kPixels; ++p) inputs[p] = task.tile + task.pixel_offsets[first_pixel + p];

    std::int64_t group = 0;
    do {
      const std::int64_t offset = task.group_offsets[group];
      Vec32 factors[kVectors];
      HWY_UNROLL(16)
      for (int v = 0; v < kVectors; ++v) factors[v] = hn::Load(d, weights[v] + group * kBrickDepth);
      HWY_UNROLL(16)
      for (int p = 0; p < kPixels; ++p) {
        const Vec32 input = hn::Set(d, load_unaligned<std::int32_t>(inputs[p] + offset));
        HWY_UNROLL(16)
        for (int v = 0; v < kVectors; ++v) sums[p][v] = dot<Element>(sums[p][v], input, factors[v]);
      }
    } while (++group < task.groups);

    std::int32_t* const out = task.sums + first_pixel * kBrickDepth;
    const std::int64_t brick_lanes = std::int64_t{task.pixels} * kBrickDepth;
    HWY_UNROLL(16)
    for (int v = 0; v < kVectors; ++v) {
      std::int32_t* const lanes = out + vector_lane(first_vector + v, brick_lanes);
      HWY_UNROLL(16)
      for (int p = 0; p < kPixels; ++p) hn::Store(sums[p][v], d, lanes + p * kBrickDepth);
    }
  }
};

template <typename Element, int kVectors, int kPixels>
HWY_NOINLINE void convolve_vectors(const MacTask task, int first_vector) {
  for_pixel_tiles<kPixels>(task.pixels, ConvolutionTile<Element, kVectors>{task, first_vector});
}

// Tiles are as large as the register file: 32 vectors with AVX-512, else 16.
template <typename Element>
void convolve(const MacTask& task) {
  const int vectors = used_vectors(task);
  for (int vector = 0; vector < vectors;) {
    if constexpr (kVectorsPerBrick > 1) {
      vector + 1 < vectors ? convolve_vectors<Element, 2, 6>(task, vector)
                           : convolve_vectors<Element, 1, 8>(task, vector);
      vector += 2;
    } else {
      const int rest = vectors - vector;
      const int width = rest == 5 || rest == 6 ? 3 : std::min(rest, 4);
      if (width == 4) convolve_vectors<Element, 4, 6>(task, vector);
      if (width == 3) convolve_vectors<Element, 3, 8>(task, vector);
      if (width == 2) convolve_vectors<Element, 2, 8>(task, vector);
      if (width == 1) convolve_vectors<Element, 1, 8>(task, vector);
      vector += width;
    }
  }
}

// Gives each lane one element of its channel. The upper half of a lane's weight is zero.
template <typename Element>
struct OneTap {
  using Factor = std::int16_t;
  static constexpr int kElementBytes = sizeof(Element);

  explicit OneTap(const MacTask& /*task*/) {}
  HWY_INLINE Vec32 operator()(const std::uint8_t* bytes) const {
    return load_promoted<Element>(bytes);
  }
};

#if HWY_TARGET == HWY_AVX3_DL
// Gives each lane its channel's byte of four neighbouring pixels.
struct FourTaps {
  using Factor = std::uint8_t;
  static constexpr int kElementBytes = 1;

  explicit FourTaps(const MacTask& task)
      : order(hn::Add(hn::Mul(hn::Iota(Lanes32(), 0), hn::Set(Lanes32(), 0x01010101)),
                      hn::Set(Lanes32(), task.tile_pixel_bytes * 0x03020100))) {}
  HWY_INLINE Vec32 operator()(const std::uint8_t* bytes) const {
    return Vec32{_mm512_maskz_permutexvar_epi8(UINT64_MAX, order.raw, _mm512_loadu_si512(bytes))};
  }

  Vec32 order;
};
#endif

template <typename Reader, OpKind kKind>
struct ChannelTile {
  const MacTask& task;
  Reader read;
  const std::uint8_t* tile;
  const std::int32_t* weights;
  const std::int32_t* initial;
  std::int32_t* out;

  template <int kPixels>
  HWY_INLINE void run(int first_pixel) const {
    const Lanes32 d;
    constexpr bool kSelects = kKind == OpKind::MaxPool || kKind == OpKind::MinPool;
    const Vec32 start = kSelects ? hn::Set(d, kKind == OpKind::MaxPool ? INT32_MIN : INT32_MAX)
                                 : hn::LoadU(d, initial);
    const std::uint8_t* inputs[kPixels];
    Vec32 sums[kPixels];
    HWY_UNROLL(16)
    for (int p = 0; p < kPixels; ++p) {
      inputs[p] = tile + task.pixel_offsets[first_pixel + p];
      sums[p] = start;
    }
    std::int64_t tap = 0;
    do {
      const std::int64_t offset = task.group_offsets[tap];
      const Vec32 factor =
          kKind == OpKind::Depthwise ? hn::Load(d, weights + tap * kBrickDepth) : start;
      HWY_UNROLL(16)
      for (int p = 0; p < kPixels; ++p) {
        const Vec32 input = read(inputs[p] + offset);
        sums[p] = kKind == OpKind::Depthwise ? dot<typename Reader::Factor>(sums[p], input, factor)
                  : kKind == OpKind::MaxPool ? hn::Max(sums[p], input)
                  : kKind == OpKind::MinPool ? hn::Min(sums[p], input)
                                             : hn::Add(sums[p], input);
      }
    } while (++tap < task.groups);
    HWY_UNROLL(16)
    for (int p = 0; p < kPixels; ++p) {
      if (kSelects) sums[p] = hn::Add(sums[p], hn::LoadU(d, initial));
      hn::Store(sums[p], d, out + (first_pixel + p) * kBrickDepth);
    }
  }
};

// Depthwise convolution and the pools.
template <typename Reader, OpKind kKind>
void combine_channels(const MacTask& shared_task) {
  const MacTask task = shared_task;  // stores cannot alias a local copy
  for (int vector = 0; vector < used_vectors(task); ++vector) {
    const std::int64_t tile_lane =
        vector_lane(vector, task.tile_brick_bytes / Reader::kElementBytes);
    for_pixel_tiles<8>(
        task.pixels,
        ChannelTile<Reader, kKind>{
            task, Reader(task), task.tile + tile_lane * Reader::kElementBytes,
            kKind == OpKind::Depthwise ? task.weights + vector_lane(vector, task.weight_brick_lanes)
                                       : nullptr,
            task.initial + vector * kLanes,
            task.sums + vector_lane(vector, std::int64_t{task.pixels} * kBrickDepth)});
  }
}

// Each value gets its tap's complement in its low half, so the largest key is the first maximum.
template <typename Element>
void arg_max(const MacTask& task) {
  const Lanes32 d;
  for (int vector = 0; vector < used_vectors(task); ++vector) {
    const std::uint8_t* tile =
        task.tile + vector_lane(vector, task.tile_brick_bytes / sizeof(Element)) * sizeof(Element);
    std::int32_t* out = task.sums + vector_lane(vector, std::int64_t{task.pixels} * kBrickDepth);
    for (int pixel = 0; pixel < task.pixels; ++pixel, out += kBrickDepth) {
      Vec32 best = hn::Set(d, INT32_MIN);
      for (int tap = 0; tap < task.groups; ++tap) {
        const Vec32 value =
            load_promoted<Element>(tile + task.pixel_offsets[pixel] + task.group_offsets[tap]);
        best = hn::Max(best, hn::Or(hn::ShiftLeft<16>(value), hn::Set(d, 0xFFFF - tap)));
      }
      hn::Store(hn::ShiftLeft<16>(hn::Not(best)), d, out);
    }
  }
}

template <typename Element>
void resize(const ResizeTask& shared_task) {
  const ResizeTask task = shared_task;  // stores cannot alias a local copy
  const Lanes32 d;
  const Vec32 zero = hn::Set(d, task.zero);
  const Vec32 negative_step = hn::Set(d, task.ties_away ? -1 : 0);
  std::int32_t* out = task.results;
  for (int brick = 0; brick < task.bricks; ++brick) {
    for (const ResizeSample& row : task.rows) {
      for (const ResizeSample& column : task.columns) {
        for (int lane = 0; lane < kBrickDepth; lane += kLanes, out += kLanes) {
          const std::uint8_t* tile =
              task.tile + brick * task.tile_brick_bytes + lane * sizeof(Element);
          Vec32 sum = hn::Zero(d);
          // A second input often has no weight.
          for (int i = 0; i < (row.weights[1] == 0 ? 1 : 2); ++i) {
            for (int j = 0; j < (column.weights[1] == 0 ? 1 : 2); ++j) {
              const Vec32 value = load_promoted<Element>(tile + row.offsets[i] + column.offsets[j]);
              const Vec32 weight = hn::Set(d, row.weights[i] * column.weights[j]);
              sum = hn::Add(sum, hn::Mul(hn::Sub(value, zero), weight));
            }
          }
          const Vec32 half =
              hn::Add(hn::Set(d, task.half), hn::And(hn::ShiftRight<31>(sum), negative_step));
          hn::Store(hn::ShiftRightSame(hn::Add(sum, half), task.shift), d, out);
        }
      }
    }
  }
}

inline void widen(const std::uint8_t* from, std::int64_t count, std::int16_t* to) {
  const hn::Repartition<std::int16_t, Lanes32> d16;
  const hn::Rebind<std::uint8_t, decltype(d16)> d8;
  for (std::int64_t i = 0; i < count; i += 2 * std::int64_t{kLanes}) {
    hn::Store(hn::PromoteTo(d16, hn::LoadU(d8, from + i)), d16, to + i);
  }
}

}  // namespace npusim::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
