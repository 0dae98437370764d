// The output stage and the elementwise operators. Highway includes this once for each target.
#if defined(NPUSIM_SIMD_OUTPUT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NPUSIM_SIMD_OUTPUT_INL_H
#undef NPUSIM_SIMD_OUTPUT_INL_H
#else
#define NPUSIM_SIMD_OUTPUT_INL_H
#endif

#include <hwy/highway.h>

#include "model/datapath/simd/mac-inl.h"

HWY_BEFORE_NAMESPACE();
namespace npusim::HWY_NAMESPACE {

// One vector of a BrickScale, held in registers.
class VectorScale {
 public:
  HWY_INLINE VectorScale(const BrickScale& scale, int lane)
      : even_multiplier_(hn::Load(U32(), &scale.multiplier[lane])),
        odd_multiplier_(odd_to_even(even_multiplier_)),
        even_addend_(hn::Load(U64(), &scale.addend[0][lane / 2])),
        odd_addend_(hn::Load(U64(), &scale.addend[1][lane / 2])),
        left_(hn::Load(Lanes32(), &scale.left[lane])),
        right_(hn::Load(Lanes32(), &scale.right[lane])),
        threshold_(hn::Load(Lanes32(), &scale.threshold[lane])) {}

  HWY_INLINE Vec32 operator()(Vec32 value) const {
    const Lanes32 d;
    const auto raised = hn::BitCast(U32(), hn::Xor(hn::Shl(value, left_), hn::SignBit(d)));
    const auto even = hn::BitCast(d, hn::Add(hn::MulEven(raised, even_multiplier_), even_addend_));
    const auto odd =
        hn::BitCast(d, hn::Add(hn::MulEven(odd_to_even(raised), odd_multiplier_), odd_addend_));
    const auto negative = hn::Lt(value, threshold_);
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX3_DL
    const __m512i high = _mm512_mask_shuffle_epi32(odd.raw, 0x5555, even.raw, _MM_PERM_DDBB);
    const Vec32 rounded{_mm512_mask_sub_epi32(high, negative.raw, high, hn::Set(d, 1).raw)};
#else
    const Vec32 rounded = hn::Add(hn::OddEven(odd, hn::DupOdd(even)), hn::VecFromMask(d, negative));
#endif
    return hn::Shr(rounded, right_);
  }

 private:
  using U32 = hn::RebindToUnsigned<Lanes32>;
  using U64 = hn::Repartition<std::uint64_t, Lanes32>;

  static HWY_INLINE hn::Vec<U32> odd_to_even(hn::Vec<U32> lanes) { return hn::DupOdd(lanes); }

  hn::Vec<U32> even_multiplier_;
  hn::Vec<U32> odd_multiplier_;
  hn::Vec<U64> even_addend_;
  hn::Vec<U64> odd_addend_;
  Vec32 left_;
  Vec32 right_;
  Vec32 threshold_;
};

template <typename Output>
HWY_INLINE void store_low_bytes(Vec32 values, Output* out) {
  const hn::Rebind<Output, Lanes32> narrow;
  const auto bits = hn::BitCast(hn::RebindToUnsigned<Lanes32>(), values);
  if constexpr (sizeof(Output) == 4) {
    hn::Store(bits, narrow, out);
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX3_DL
  } else if constexpr (sizeof(Output) == 1) {
    // Highway 1.0.3's TruncateTo takes the wrong bytes of a 512-bit vector.
    _mm_store_si128(reinterpret_cast<__m128i*>(out), _mm512_maskz_cvtepi32_epi8(0xFFFF, bits.raw));
#endif
  } else {
    hn::Store(hn::TruncateTo(narrow, bits), narrow, out);
  }
}

template <typename Output>
void finish(const FinishTask& task) {
  const Lanes32 d;
  const Vec32 zero_point = hn::Set(d, task.zero_point);
  const Vec32 min = hn::Set(d, task.min);
  const Vec32 max = hn::Set(d, task.max);
  const std::int64_t brick_lanes = std::int64_t{task.pixels} * kBrickDepth;
  for (int vector = 0; vector < task.bricks * kVectorsPerBrick; ++vector) {
    const VectorScale scale(task.scales[vector / kVectorsPerBrick * task.scale_step],
                            vector % kVectorsPerBrick * kLanes);
    const std::int32_t* sums = task.sums + vector_lane(vector, brick_lanes);
    Output* out = reinterpret_cast<Output*>(task.output) + vector_lane(vector, brick_lanes);
    HWY_UNROLL(2)
    for (std::int64_t i = 0; i < brick_lanes; i += kBrickDepth) {
      const Vec32 value = hn::Add(scale(hn::Load(d, sums + i)), zero_point);
      store_low_bytes(hn::Min(hn::Max(value, min), max), out + i);
    }
  }
}

template <typename Element, OpKind kKind, bool kRescale = false>
void apply_operator(const ElementwiseTask& shared_task) {
  const ElementwiseTask task = shared_task;  // stores cannot alias a local copy
  const Lanes32 d;
  static constexpr BrickScale kUnused;
  const VectorScale scale(kRescale ? *task.p_scale : kUnused, 0);
  for (std::int64_t i = 0; i < task.count; i += kLanes) {
    const Vec32 p =
        hn::Sub(load_promoted<Element>(task.p + i * sizeof(Element)), hn::Set(d, task.p_zero));
    const Vec32 q =
        hn::Sub(load_promoted<Element>(task.q + i * sizeof(Element)), hn::Set(d, task.q_zero));
    Vec32 result = hn::Abs(p);
    if constexpr (kKind == OpKind::Mul) result = hn::Mul(p, q);
    if constexpr (kKind == OpKind::Min) result = hn::Min(p, q);
    if constexpr (kKind == OpKind::Max) result = hn::Max(p, q);
    if constexpr (kKind == OpKind::Add) {
      result = hn::Add(hn::Mul(kRescale ? scale(p) : p, hn::Set(d, task.p_factor)),
                       hn::Mul(q, hn::Set(d, task.q_factor)));
    }
    hn::Store(result, d, task.results + i);
  }
}

template <typename Element>
void elementwise(const ElementwiseTask& task) {
  switch (task.kind) {
    case OpKind::Mul:
      return apply_operator<Element, OpKind::Mul>(task);
    case OpKind::Min:
      return apply_operator<Element, OpKind::Min>(task);
    case OpKind::Max:
      return apply_operator<Element, OpKind::Max>(task);
    case OpKind::Abs:
      return apply_operator<Element, OpKind::Abs>(task);
    default:
      if (task.p_scale != nullptr) return apply_operator<Element, OpKind::Add, true>(task);
      return apply_operator<Element, OpKind::Add>(task);
  }
}

inline void look_up_bytes(const std::uint8_t* table, std::uint8_t flip, std::uint8_t* values,
                          std::int64_t count) {
#if HWY_TARGET == HWY_AVX3_DL
  const __m512i quarters[] = {_mm512_loadu_si512(table), _mm512_loadu_si512(table + 64),
                              _mm512_loadu_si512(table + 128), _mm512_loadu_si512(table + 192)};
  for (std::int64_t i = 0; i < count; i += 64) {
    const __m512i index =
        _mm512_xor_si512(_mm512_load_si512(values + i), _mm512_set1_epi8(static_cast<char>(flip)));
    const __m512i low = _mm512_permutex2var_epi8(quarters[0], index, quarters[1]);
    const __m512i high = _mm512_permutex2var_epi8(quarters[2], index, quarters[3]);
    _mm512_store_si512(values + i, _mm512_mask_blend_epi8(_mm512_movepi8_mask(index), low, high));
  }
#else
  HWY_UNROLL(8)
  for (std::int64_t i = 0; i < count; ++i) values[i] = table[values[i] ^ flip];
#endif
}

}  // namespace npusim::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
