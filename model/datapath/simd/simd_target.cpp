#include "model/datapath/simd/simd_target.h"

#include <fmt/format.h>
#include <npusim/model/error.h>

#include <cstdlib>
#include <vector>

// Highway compiles the rest of this file once for each target.
#define HWY_WANT_AVX3_DL
// SVE's vectors have no size at compile time, even where Highway fixes their length. Neon serves.
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "model/datapath/simd/simd_target.cpp"
#include <hwy/foreach_target.h>

#include <fmt/ranges.h>
#include <hwy/highway.h>

// Bricks need vectors of a fixed size that can pair lanes.
#undef NPUSIM_HAS_VECTORS
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128 || HWY_HAVE_SCALABLE
#define NPUSIM_HAS_VECTORS 0
#else
#define NPUSIM_HAS_VECTORS 1
#endif

#include "model/datapath/simd/copy-inl.h"
#if NPUSIM_HAS_VECTORS
#include "model/datapath/simd/mac-inl.h"
#include "model/datapath/simd/output-inl.h"
#include "model/datapath/simd/wide-inl.h"
#endif

namespace npusim::HWY_NAMESPACE {

SimdTarget describe_target(std::string_view name) {
  SimdTarget target{.name = name, .copy = copy};
#if NPUSIM_HAS_VECTORS
  using std::int16_t;
  using std::uint8_t;
#if HWY_TARGET == HWY_AVX3_DL
  target.convolve[0] = convolve<uint8_t>;
  target.depthwise_rows = combine_channels<FourTaps, OpKind::Depthwise>;
#endif
  target.convolve[1] = convolve<int16_t>;
  target.depthwise = {combine_channels<OneTap<uint8_t>, OpKind::Depthwise>,
                      combine_channels<OneTap<int16_t>, OpKind::Depthwise>};
  target.sum_pool = {combine_channels<OneTap<uint8_t>, OpKind::AveragePool>,
                     combine_channels<OneTap<int16_t>, OpKind::AveragePool>};
  target.max_pool = {combine_channels<OneTap<uint8_t>, OpKind::MaxPool>,
                     combine_channels<OneTap<int16_t>, OpKind::MaxPool>};
  target.min_pool = {combine_channels<OneTap<uint8_t>, OpKind::MinPool>,
                     combine_channels<OneTap<int16_t>, OpKind::MinPool>};
  target.arg_max = {arg_max<uint8_t>, arg_max<int16_t>};
  target.resize = {resize<uint8_t>, resize<int16_t>};
  target.elementwise = {elementwise<uint8_t>, elementwise<int16_t>, apply_any<std::int32_t>};
  target.finish = {finish<uint8_t>, finish<std::uint16_t>, finish<std::uint32_t>};
  target.finish_wide = {finish_wide<uint8_t>, finish_wide<std::uint16_t>,
                        finish_wide<std::uint32_t>};
  target.combine_words = combine_words;
  target.add_channels = {add_channels<uint8_t>, add_channels<int16_t>, add_channels<std::int32_t>};
  target.multiply_row = {multiply_row<std::int8_t>, multiply_row<uint8_t>, multiply_row<int16_t>};
  target.widen = widen;
  target.look_up = look_up_bytes;
#endif
  return target;
}

}  // namespace npusim::HWY_NAMESPACE

#if HWY_ONCE
namespace npusim {
namespace {

// On x86 the compiler is asked, since loading Highway's library takes 4 ms to calibrate a timer.
// Each target needs the features that Highway compiles it with, and those of the one before.
std::int64_t supported_targets() {
#if HWY_ARCH_X86
#define NPUSIM_HAS(feature) (__builtin_cpu_supports(feature) != 0)
  __builtin_cpu_init();
  const bool ssse3 = NPUSIM_HAS("ssse3");
  const bool sse4 = ssse3 && NPUSIM_HAS("sse4.2") && NPUSIM_HAS("pclmul") && NPUSIM_HAS("aes");
  const bool avx2 =
      sse4 && NPUSIM_HAS("avx2") && NPUSIM_HAS("bmi") && NPUSIM_HAS("bmi2") && NPUSIM_HAS("fma");
  const bool avx3 = avx2 && NPUSIM_HAS("avx512f") && NPUSIM_HAS("avx512vl") &&
                    NPUSIM_HAS("avx512dq") && NPUSIM_HAS("avx512bw") && NPUSIM_HAS("avx512cd");
  const bool avx3_dl = avx3 && NPUSIM_HAS("avx512vnni") && NPUSIM_HAS("avx512vbmi") &&
                       NPUSIM_HAS("avx512vbmi2") && NPUSIM_HAS("avx512bitalg") &&
                       NPUSIM_HAS("avx512vpopcntdq") && NPUSIM_HAS("vpclmulqdq") &&
                       NPUSIM_HAS("gfni");
#undef NPUSIM_HAS
  return (ssse3 ? HWY_SSSE3 : 0) | (sse4 ? HWY_SSE4 : 0) | (avx2 ? HWY_AVX2 : 0) |
         (avx3 ? HWY_AVX3 : 0) | (avx3_dl ? HWY_AVX3_DL : 0);
#else
  return hwy::SupportedTargets();
#endif
}

}  // namespace

std::span<const SimdTarget> simd_targets() {
  static const std::vector<SimdTarget> targets = [] {
    struct Candidate {
      std::string_view name;
      std::int64_t bit;
      SimdTarget (*describe)(std::string_view);  // null if it was not compiled
    };
    std::vector<SimdTarget> found;
    for (const auto& [name, bit, describe] : {
             Candidate{"avx512-vnni", HWY_AVX3_DL, HWY_CHOOSE_AVX3_DL(describe_target)},
             Candidate{"avx512", HWY_AVX3, HWY_CHOOSE_AVX3(describe_target)},
             Candidate{"avx2", HWY_AVX2, HWY_CHOOSE_AVX2(describe_target)},
             Candidate{"sse4", HWY_SSE4, HWY_CHOOSE_SSE4(describe_target)},
             Candidate{"ssse3", HWY_SSSE3, HWY_CHOOSE_SSSE3(describe_target)},
             Candidate{"neon", HWY_NEON, HWY_CHOOSE_NEON(describe_target)},
         }) {
      if (describe != nullptr && (supported_targets() & bit)) found.push_back(describe(name));
    }
    found.push_back({.name = "plain", .copy = HWY_STATIC_DISPATCH(copy)});
    return found;
  }();
  return targets;
}

const SimdTarget& default_simd_target() {
  const char* wanted = std::getenv("NPUSIM_SIMD");
  if (wanted == nullptr || *wanted == '\0') return simd_targets().front();
  std::vector<std::string_view> names;
  for (const SimdTarget& target : simd_targets()) {
    if (target.name == wanted) return target;
    names.push_back(target.name);
  }
  throw Error(
      fmt::format("NPUSIM_SIMD is '{}', but this CPU runs {}", wanted, fmt::join(names, ", ")));
}

}  // namespace npusim
#endif
