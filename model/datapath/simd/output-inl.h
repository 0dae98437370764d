// The output stage and the elementwise operators. Highway includes this once for each target.
#if defined(NPUSIM_SIMD_OUTPUT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NPUSIM_SIMD_OUTPUT_INL_H
#undef NPUSIM_SIMD_OUTPUT_INL_H
#else
#define NPUSIM_SIMD_OUTPUT_INL_H
#endif

#include <hwy/highway.h>

#include <cstdlib>

#include "model/datapath/simd/mac-inl.h"

HWY_BEFORE_NAMESPACE();
namespace npusim::HWY_NAMESPACE {

// One vector of a BrickScale, held in registers.
template <bool kPlain>
class VectorScale {
 public:
  HWY_INLINE VectorScale(const BrickScale& scale, int lane)
      : even_multiplier_(hn::Load(U32(), &scale.multiplier[lane])),
        odd_multiplier_(hn::DupOdd(even_multiplier_)),
        even_addend_(hn::Load(U64(), &scale.addend[0][lane / 2])),
        odd_addend_(hn::Load(U64(), &scale.addend[1][lane / 2])),
        left_(hn::Load(Lanes32(), &scale.left[lane])),
        right_(hn::Load(Lanes32(), &scale.right[lane])),
        threshold_(hn::Load(Lanes32(), &scale.threshold[lane])) {}

  HWY_INLINE Vec32 operator()(Vec32 value) const {
    const Lanes32 d;
    const Vec32 shifted = kPlain ? value : hn::Shl(value, left_);
    const auto raised = hn::BitCast(U32(), hn::Xor(shifted, hn::SignBit(d)));
    const auto even = hn::BitCast(d, hn::Add(hn::MulEven(raised, even_multiplier_), even_addend_));
    const auto odd =
        hn::BitCast(d, hn::Add(hn::MulEven(hn::DupOdd(raised), odd_multiplier_), odd_addend_));
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX3_DL
    Vec32 high{_mm512_mask_shuffle_epi32(odd.raw, 0x5555, even.raw, _MM_PERM_DDBB)};
    if constexpr (!kPlain) {
      high.raw = _mm512_mask_sub_epi32(high.raw, hn::Lt(value, threshold_).raw, high.raw,
                                       hn::Set(d, 1).raw);
    }
#else
    Vec32 high = hn::OddEven(odd, hn::DupOdd(even));
    if constexpr (!kPlain) high = hn::Add(high, hn::VecFromMask(d, hn::Lt(value, threshold_)));
#endif
    return hn::Shr(high, right_);
  }

 private:
  using U32 = hn::RebindToUnsigned<Lanes32>;
  using U64 = hn::Repartition<std::uint64_t, Lanes32>;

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

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX3_DL
// Finishes four pixels at a time, with the zero point and the clamp on 16-bit lanes. The results
// saturate to 16 bits first, which a clamp to bytes hides. Returns the lanes done.
template <typename Scale>
HWY_INLINE std::int64_t finish_byte_quads(const FinishTask& task, const Scale& scale,
                                          const std::int32_t* sums, std::uint8_t* out) {
  if (task.min < -128 || task.max > 255 || task.min > task.max || std::abs(task.zero_point) > 255) {
    return 0;
  }
  const __m512i zero_point = _mm512_set1_epi16(static_cast<std::int16_t>(task.zero_point));
  const __m512i min = _mm512_set1_epi16(static_cast<std::int16_t>(task.min));
  const __m512i max = _mm512_set1_epi16(static_cast<std::int16_t>(task.max));
  const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  const std::int64_t end = std::int64_t{task.pixels} / 4 * 64;
  for (std::int64_t i = 0; i < end; i += 64) {
    __m512i pairs[2];
    HWY_UNROLL(2)
    for (int pair = 0; pair < 2; ++pair) {
      const std::int32_t* first = sums + i + 32 * pair;
      const __m512i packed = _mm512_packs_epi32(scale(hn::Load(Lanes32(), first)).raw,
                                                scale(hn::Load(Lanes32(), first + 16)).raw);
      pairs[pair] =
          _mm512_min_epi16(_mm512_max_epi16(_mm512_adds_epi16(packed, zero_point), min), max);
      pairs[pair] = _mm512_and_si512(pairs[pair], _mm512_set1_epi16(0xFF));
    }
    _mm512_storeu_si512(out + i, _mm512_maskz_permutexvar_epi32(
                                     0xFFFF, order, _mm512_packus_epi16(pairs[0], pairs[1])));
  }
  return end;
}
#endif

#if HWY_TARGET == HWY_AVX2
// The same for a brick of two pixels at a time, with the clamp on signed bytes. An unsigned range
// is moved down by 128 for it. Without kWhole, the brick's upper half holds no channel.
template <bool kPlain, bool kWhole>
HWY_INLINE void finish_byte_pairs(const FinishTask& task, const BrickScale& brick,
                                  const std::int32_t* sums, std::uint8_t* out) {
  const int moved = task.max > 127 ? 128 : 0;
  const VectorScale<kPlain> lower(brick, 0);
  const VectorScale<kPlain> upper(brick, kLanes);
  const __m256i zero_point = _mm256_set1_epi16(static_cast<std::int16_t>(task.zero_point - moved));
  const __m256i min = _mm256_set1_epi8(static_cast<char>(task.min - moved));
  const __m256i max = _mm256_set1_epi8(static_cast<char>(task.max - moved));
  const __m256i back = _mm256_set1_epi8(static_cast<char>(moved));
  const __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
  // An odd pixel's partner lies in the buffers' slack, or in the brick that is done next.
  for (std::int64_t i = 0; i < std::int64_t{task.pixels} * kBrickDepth; i += 32) {
    __m256i pixels[2];
    HWY_UNROLL(2)
    for (int pixel = 0; pixel < 2; ++pixel) {
      const std::int32_t* first = sums + i + std::int64_t{kBrickDepth} * pixel;
      const __m256i low = lower(hn::Load(Lanes32(), first)).raw;
      const __m256i high = kWhole ? upper(hn::Load(Lanes32(), first + kLanes)).raw : low;
      pixels[pixel] = _mm256_adds_epi16(_mm256_packs_epi32(low, high), zero_point);
    }
    const __m256i clamped =
        _mm256_min_epi8(_mm256_max_epi8(_mm256_packs_epi16(pixels[0], pixels[1]), min), max);
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(out + i),
                        _mm256_permutevar8x32_epi32(_mm256_xor_si256(clamped, back), order));
  }
}

// Returns false if the clamp is not one of signed or unsigned bytes.
template <bool kPlain>
HWY_INLINE bool finish_bytes(const FinishTask& task) {
  if (task.min < (task.max > 127 ? 0 : -128) || task.max > 255 || task.min > task.max ||
      std::abs(task.zero_point) > 255) {
    return false;
  }
  for (std::int64_t brick = 0; brick < task.bricks; ++brick) {
    const BrickScale& scale = task.scales[brick * task.scale_step];
    const std::int64_t first = brick * task.pixels * kBrickDepth;
    if (brick + 1 < task.bricks || task.last_lanes > kLanes) {
      finish_byte_pairs<kPlain, true>(task, scale, task.sums + first, task.output + first);
    } else {
      finish_byte_pairs<kPlain, false>(task, scale, task.sums + first, task.output + first);
    }
  }
  return true;
}
#endif

template <typename Output, bool kPlain>
HWY_NOINLINE void finish_bricks(const FinishTask& shared_task) {
  const FinishTask task = shared_task;  // stores cannot alias a local copy
#if HWY_TARGET == HWY_AVX2
  if constexpr (sizeof(Output) == 1) {
    if (finish_bytes<kPlain>(task)) return;
  }
#endif
  const Lanes32 d;
  const Vec32 zero_point = hn::Set(d, task.zero_point);
  const Vec32 min = hn::Set(d, task.min);
  const Vec32 max = hn::Set(d, task.max);
  const std::int64_t brick_lanes = std::int64_t{task.pixels} * kBrickDepth;
  for (int vector = 0; vector < used_vectors(task); ++vector) {
    const VectorScale<kPlain> scale(task.scales[vector / kVectorsPerBrick * task.scale_step],
                                    vector % kVectorsPerBrick * kLanes);
    const std::int32_t* sums = task.sums + vector_lane(vector, brick_lanes);
    Output* out = reinterpret_cast<Output*>(task.output) + vector_lane(vector, brick_lanes);
    std::int64_t i = 0;
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX3_DL
    if constexpr (sizeof(Output) == 1) i = finish_byte_quads(task, scale, sums, out);
#endif
    for (; i < brick_lanes; i += kBrickDepth) {
      const Vec32 value = hn::Add(scale(hn::Load(d, sums + i)), zero_point);
      store_low_bytes(hn::Min(hn::Max(value, min), max), out + i);
    }
  }
}

template <typename Output>
HWY_NOINLINE void finish_unscaled(const FinishTask& shared_task) {
  const FinishTask task = shared_task;  // stores cannot alias a local copy
  const Lanes32 d;
  Output* const out = reinterpret_cast<Output*>(task.output);
  const std::int64_t lanes = std::int64_t{task.bricks} * task.pixels * kBrickDepth;
  for (std::int64_t i = 0; i < lanes; i += kLanes) {
    const Vec32 value = hn::Add(hn::Load(d, task.sums + i), hn::Set(d, task.zero_point));
    store_low_bytes(hn::Min(hn::Max(value, hn::Set(d, task.min)), hn::Set(d, task.max)), out + i);
  }
}

template <typename Output>
void finish(const FinishTask& task) {
  if (task.scales == nullptr) return finish_unscaled<Output>(task);
  task.plain_scales ? finish_bricks<Output, true>(task) : finish_bricks<Output, false>(task);
}

template <typename Element, OpKind kKind, bool kRescale = false>
void apply_operator(const ElementwiseTask& shared_task) {
  const ElementwiseTask task = shared_task;  // stores cannot alias a local copy
  const Lanes32 d;
  static constexpr BrickScale kUnused;
  const VectorScale<false> scale(kRescale ? *task.p_scale : kUnused, 0);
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

// `raw` is P before its scale.
HWY_INLINE Vec32 combine(const ElementwiseTask& task, Vec32 raw, Vec32 p, Vec32 q) {
  const Lanes32 d;
  switch (task.kind) {
    case OpKind::Mul:
      return hn::Mul(p, q);
    case OpKind::Min:
      return hn::Min(p, q);
    case OpKind::Max:
      return hn::Max(p, q);
    case OpKind::Abs:
      return hn::Abs(p);
    case OpKind::LeakyRelu:
      return hn::IfThenElse(hn::Lt(raw, hn::Zero(d)), q, p);
    case OpKind::Equal:
      return hn::VecFromMask(d, hn::Eq(p, q));
    case OpKind::NotEqual:
      return hn::Not(hn::VecFromMask(d, hn::Eq(p, q)));
    case OpKind::GreaterEqual:
      return hn::Not(hn::VecFromMask(d, hn::Lt(p, q)));
    case OpKind::Greater:
      return hn::VecFromMask(d, hn::Lt(q, p));
    case OpKind::And:
      return hn::And(p, q);
    case OpKind::Or:
      return hn::Or(p, q);
    case OpKind::Xor:
      return hn::Xor(p, q);
    case OpKind::Not:
      return hn::Not(p);
    case OpKind::AndNot:
      return hn::AndNot(q, p);
    default:
      return hn::Add(hn::Mul(p, hn::Set(d, task.p_factor)), hn::Mul(q, hn::Set(d, task.q_factor)));
  }
}

// Any operator with any scales. The common ones have loops of their own above.
template <typename Element>
HWY_NOINLINE void apply_any(const ElementwiseTask& shared_task) {
  const ElementwiseTask task = shared_task;  // stores cannot alias a local copy
  const Lanes32 d;
  static constexpr BrickScale kUnused;
  const VectorScale<false> scale_p(task.p_scale != nullptr ? *task.p_scale : kUnused, 0);
  const VectorScale<false> scale_q(task.q_scale != nullptr ? *task.q_scale : kUnused, 0);
  for (std::int64_t i = 0; i < task.count; i += kLanes) {
    const Vec32 p =
        hn::Sub(load_promoted<Element>(task.p + i * sizeof(Element)), hn::Set(d, task.p_zero));
    const Vec32 q =
        hn::Sub(load_promoted<Element>(task.q + i * sizeof(Element)), hn::Set(d, task.q_zero));
    hn::Store(combine(task, p, task.p_scale != nullptr ? scale_p(p) : p,
                      task.q_scale != nullptr ? scale_q(q) : q),
              d, task.results + i);
  }
}

template <typename Element>
void elementwise(const ElementwiseTask& task) {
  const bool is_sum = task.kind == OpKind::Add || task.kind == OpKind::Sub;
  if (task.q_scale != nullptr || (task.p_scale != nullptr && !is_sum)) {
    return apply_any<Element>(task);
  }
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
      if (!is_sum) return apply_any<Element>(task);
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
