// The loops whose values need 64 bits. Highway includes this once for each target.
#if defined(NPUSIM_SIMD_WIDE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NPUSIM_SIMD_WIDE_INL_H
#undef NPUSIM_SIMD_WIDE_INL_H
#else
#define NPUSIM_SIMD_WIDE_INL_H
#endif

#include <hwy/highway.h>

#include "model/datapath/simd/output-inl.h"

HWY_BEFORE_NAMESPACE();
namespace npusim::HWY_NAMESPACE {

using Lanes64 = hn::Repartition<std::int64_t, Lanes32>;
using Vec64 = hn::Vec<Lanes64>;
inline constexpr int kWideLanes = kLanes / 2;

// The low 64 bits of a product whose second factor has 32.
HWY_INLINE Vec64 times_word(Vec64 value, Vec64 factor) {
  const hn::RebindToUnsigned<Lanes32> halves;
  const auto low = hn::MulEven(hn::BitCast(halves, value), hn::BitCast(halves, factor));
  const auto high =
      hn::MulEven(hn::DupOdd(hn::BitCast(halves, value)), hn::BitCast(halves, factor));
  return hn::BitCast(Lanes64(), hn::Add(low, hn::ShiftLeft<32>(high)));
}

template <typename Output, bool kMultiplies>
HWY_NOINLINE bool finish_wide_bricks(const WideFinishTask& shared_task) {
  const WideFinishTask task = shared_task;  // stores cannot alias a local copy
  const Lanes64 d;
  const std::int64_t brick_lanes = std::int64_t{task.pixels} * kBrickDepth;
  Vec64 too_large = hn::Zero(d);
  for (int vector = 0; vector < used_vectors(task); ++vector) {
    const WideScale& scale = task.scales[vector / kVectorsPerBrick * task.scale_step];
    const std::int64_t* sums = task.sums + vector_lane(vector, brick_lanes);
    Output* out = reinterpret_cast<Output*>(task.output) + vector_lane(vector, brick_lanes);
    for (std::int64_t i = 0; i < brick_lanes; i += kBrickDepth) {
      Vec32 halves[2];
      HWY_UNROLL(2)
      for (int half = 0; half < 2; ++half) {
        const int lane = vector % kVectorsPerBrick * kLanes + half * kWideLanes;
        const Vec64 v = hn::Add(hn::Load(d, sums + i + std::int64_t{half} * kWideLanes),
                                hn::Load(d, &scale.bias[lane]));
        too_large = hn::Or(too_large, hn::And(hn::Add(v, hn::Load(d, &scale.reach[lane])),
                                              hn::Load(d, &scale.too_large[lane])));
        const Vec64 product = kMultiplies ? times_word(v, hn::Load(d, &scale.multiplier[lane])) : v;
        const Vec64 addend =
            hn::IfThenElse(hn::Lt(v, hn::Zero(d)), hn::Load(d, &scale.negative_addend[lane]),
                           hn::Load(d, &scale.addend[lane]));
        const Vec64 value =
            hn::Add(hn::Shr(hn::Add(product, addend), hn::Load(d, &scale.shift[lane])),
                    hn::Set(d, task.zero_point));
        halves[half] = hn::BitCast(
            Lanes32(), hn::Min(hn::Max(value, hn::Set(d, task.min)), hn::Set(d, task.max)));
      }
      store_low_bytes(hn::ConcatEven(Lanes32(), halves[1], halves[0]), out + i);
    }
  }
  return hn::AllTrue(d, hn::Eq(too_large, hn::Zero(d)));
}

template <typename Output>
bool finish_wide(const WideFinishTask& task) {
  return task.multiplies ? finish_wide_bricks<Output, true>(task)
                         : finish_wide_bricks<Output, false>(task);
}

template <OpKind kKind>
bool combine_words_by(const WordTask& shared_task) {
  const WordTask task = shared_task;  // stores cannot alias a local copy
  const Lanes64 d;
  const hn::Rebind<std::int32_t, Lanes64> words;
  Vec64 counts = hn::Zero(d);
  for (std::int64_t i = 0; i < task.count; i += kWideLanes) {
    const Vec64 a = hn::PromoteTo(d, hn::Load(words, task.a + i));
    const Vec64 b = hn::PromoteTo(d, hn::Load(words, task.b + i));
    Vec64 result = kKind == OpKind::Add ? hn::Add(a, b) : hn::Sub(a, b);
    if constexpr (kKind == OpKind::Mul) {
      result = hn::MulEven(hn::BitCast(Lanes32(), a), hn::BitCast(Lanes32(), b));
    }
    if constexpr (kKind == OpKind::Shr) {
      counts = hn::Or(counts, b);
      const Vec64 count = hn::And(b, hn::Set(d, 31));
      const auto one = hn::BitCast(hn::RebindToUnsigned<Lanes64>(),
                                   hn::Shl(hn::Set(d, task.rounds ? 1 : 0), count));
      result = hn::Shr(hn::Add(a, hn::BitCast(d, hn::ShiftRight<1>(one))), count);
    }
    hn::Store(result, d, task.results + i);
  }
  return hn::AllTrue(d, hn::Eq(hn::AndNot(hn::Set(d, 31), counts), hn::Zero(d)));
}

inline bool combine_words(const WordTask& task) {
  if (task.kind == OpKind::Mul) return combine_words_by<OpKind::Mul>(task);
  if (task.kind == OpKind::Add) return combine_words_by<OpKind::Add>(task);
  return task.kind == OpKind::Sub ? combine_words_by<OpKind::Sub>(task)
                                  : combine_words_by<OpKind::Shr>(task);
}

// Two sums of 32 bits give the exact one: that of the upper halves, which fits, and that of the
// whole values, whose low bits are right although it wraps.
template <typename Element>
void add_channels(const ChannelSumTask& shared_task) {
  const ChannelSumTask task = shared_task;  // stores cannot alias a local copy
  const Lanes32 d;
  const int whole_bricks = task.depth / kBrickDepth;
  for (std::int64_t pixel = 0; pixel < task.pixels; ++pixel) {
    const std::uint8_t* next = task.input.first + pixel * task.input.pixel_step;
    Vec32 wrapped = hn::Zero(d);
    Vec32 upper = hn::Zero(d);
    for (int brick = 0; brick < whole_bricks; ++brick, next += task.input.brick_step) {
      HWY_UNROLL(4)
      for (int lane = 0; lane < kBrickDepth; lane += kLanes) {
        const Vec32 value = load_promoted<Element>(next + lane * sizeof(Element));
        wrapped = hn::Add(wrapped, value);
        upper = hn::Add(upper, hn::ShiftRight<16>(value));
      }
    }
    // Both go through one sum across the lanes: the lower halves as unsigned numbers, and above
    // them the upper halves.
    const Vec32 lower = hn::Sub(wrapped, hn::ShiftLeft<16>(upper));
    const Vec32 pairs =
        hn::Add(hn::InterleaveLower(d, lower, upper), hn::InterleaveUpper(d, lower, upper));
    const std::int64_t both = hn::GetLane(hn::SumOfLanes(Lanes64(), hn::BitCast(Lanes64(), pairs)));
    std::int64_t sum = task.initial + (both >> 32) * 65536 + (both & UINT32_MAX);
    for (int c = 0; c < task.depth % kBrickDepth; ++c) {
      sum += load_unaligned<Element>(next + c * sizeof(Element));
    }
    task.sums[pixel * task.sum_step] = sum;
  }
}

template <typename Element>
void multiply_row(const ProductTask& shared_task) {
  const ProductTask task = shared_task;  // stores cannot alias a local copy
  const Lanes32 d;
  const hn::Repartition<std::uint8_t, Lanes32> bytes;
  const Vec32 a_zero = hn::Set(d, task.a_zero);
  const Vec32 b_zero = hn::Set(d, task.b_zero);
  for (std::int64_t pixel = 0; pixel < task.pixels; ++pixel) {
    const std::uint8_t* a = task.a.first + pixel * task.a.pixel_step;
    const std::uint8_t* b = task.b.first + pixel * task.b.pixel_step;
    std::uint8_t* products = task.products.first + pixel * task.products.pixel_step;
    for (int brick = 0; brick < task.depth / kBrickDepth; ++brick) {
      HWY_UNROLL(4)
      for (int lane = 0; lane < kBrickDepth; lane += kLanes) {
        const Vec32 product =
            hn::Mul(hn::Sub(load_promoted<Element>(a + lane * sizeof(Element)), a_zero),
                    hn::Sub(load_promoted<Element>(b + lane * sizeof(Element)), b_zero));
        hn::StoreU(hn::BitCast(bytes, product), bytes, products + lane * sizeof(std::int32_t));
      }
      a += task.a.brick_step;
      b += task.b.brick_step;
      products += task.products.brick_step;
    }
    for (int lane = 0; lane < task.depth % kBrickDepth; ++lane) {
      store_unaligned<std::int32_t>(
          products + lane * sizeof(std::int32_t),
          (load_unaligned<Element>(a + lane * sizeof(Element)) - task.a_zero) *
              (load_unaligned<Element>(b + lane * sizeof(Element)) - task.b_zero));
    }
  }
}

}  // namespace npusim::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
