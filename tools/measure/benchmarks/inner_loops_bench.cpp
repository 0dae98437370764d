// Each stage of the datapath on typical blocks, as a share of a ceiling measured in the same run:
// the multiply instruction alone, or memcpy in the level-1 cache. NPUSIM_SIMD picks the target.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <ctime>
#include <random>

#include "model/datapath/plan.h"
#include "model/weights/mlw_decoder.h"
#include "model/weights/mlw_encoder.h"

#define HWY_WANT_AVX3_DL
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tools/measure/benchmarks/inner_loops_bench.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128 && !HWY_HAVE_SCALABLE
#include "model/datapath/simd/mac-inl.h"
#include "model/u55/scale_record.h"
#include "model/u55/weight_order.h"

HWY_BEFORE_NAMESPACE();
namespace npusim::HWY_NAMESPACE {

// Returns the number of products. The empty assembly keeps the compiler from hoisting them.
double multiply_only() {
  constexpr int kChains = 12;
  constexpr int kRounds = 20'000;
  using Element = std::conditional_t<HWY_TARGET == HWY_AVX3_DL, std::uint8_t, std::int16_t>;
  Vec32 factor = hn::Set(Lanes32(), 1);
  Vec32 sums[kChains];
  std::fill_n(sums, kChains, factor);
  for (int round = 0; round < kRounds; ++round) {
    HWY_UNROLL(12)
    for (Vec32& sum : sums) {
#if HWY_ARCH_X86
      asm volatile("" : "+v"(factor.raw));
#else
      asm volatile("" : "+w"(factor.raw));
#endif
      sum = dot<Element>(sum, factor, factor);
    }
  }
  HWY_UNROLL(12)
  for (const Vec32& sum : sums) benchmark::DoNotOptimize(hn::GetLane(sum));
  return double{kRounds} * kChains * kLanes * 4 / sizeof(Element);
}

}  // namespace npusim::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
namespace npusim {
namespace {

using Clock = std::chrono::steady_clock;

// The best rate of many short tries. `work` returns how much it did.
template <typename Work>
double best_rate(const Work& work) {
  double best = 0;
  for (int attempt = 0; attempt < 300; ++attempt) {
    const auto start = Clock::now();
    const double amount = work();
    best = std::max(best, amount / std::chrono::duration<double>(Clock::now() - start).count());
  }
  return best;
}

double mac_ceiling() {
  using Loop = double (*)();
  for (const auto& [name, loop] : std::initializer_list<std::pair<std::string_view, Loop>>{
           {"avx512-vnni", HWY_CHOOSE_AVX3_DL(multiply_only)},
           {"avx512", HWY_CHOOSE_AVX3(multiply_only)},
           {"avx2", HWY_CHOOSE_AVX2(multiply_only)},
           {"sse4", HWY_CHOOSE_SSE4(multiply_only)},
           {"ssse3", HWY_CHOOSE_SSSE3(multiply_only)},
           {"neon", HWY_CHOOSE_NEON(multiply_only)}}) {
    if (name == default_simd_target().name) return best_rate(loop);
  }
  return 0;
}

double copy_ceiling() {
  constexpr int kBytes = 8192;
  AlignedBuffer buffer;
  buffer.reserve(std::size_t{3} * kBytes);
  return best_rate([&] {
    std::size_t bytes = kBytes;
    for (int round = 0; round < 200; ++round) {
      benchmark::DoNotOptimize(bytes);
      std::memcpy(buffer.data(), buffer.data() + kBytes + 1024, bytes);
    }
    return 200.0 * kBytes;
  });
}

std::vector<std::int16_t> trained_like_weights(std::uint64_t count) {
  std::mt19937 random(1);
  std::normal_distribution<double> normal(0, 35);
  std::vector<std::int16_t> weights(count);
  for (std::int16_t& weight : weights) weight = std::clamp<int>(normal(random), -127, 127);
  return weights;
}

struct Layer : AddressSpace {
  Layer(OpKind kind, int kernel_size, int ifm_depth, Shape3 ofm) {
    KernelOperation op;
    op.kind = kind;
    op.window = {.height = kernel_size, .width = kernel_size};
    op.ifm = op.ifm2 = FeatureMap::dense(
        0, 0, DataType::Int8, derive_ifm_shape(kind, ofm, op.window, ifm_depth), Layout::Nhcwb16);
    op.ofm = FeatureMap::dense(0, 0x10000, DataType::Int8, ofm, Layout::Nhcwb16);
    op.ofm.zero_point = -128;
    op.activation = {.min = -128, .max = 127};
    op.block.depth = 32;
    if (has_weights(kind)) {
      const auto encoded = encode_mlw(
          trained_like_weights(npusim::u55::WeightGeometry::of({}, op).stream_length(0)));
      op.scales[0] = {{}, 0x20000, 0x1000};
      op.weights[0] = {{}, 0x21000, encoded.size()};
      std::ranges::copy(encoded, &memory[op.weights[0].offset]);
      for (int c = 0; c < ofm.depth; ++c) {
        npusim::u55::ScaleRecord{c, {0x50000000, 39}}.write(
            &memory[op.scales[0].offset + c * kScaleRecordBytes]);
      }
    } else {
      op.operand_scaling = {OperandScaling::Mode::RescaleA, {0x50000000, 13}};
      op.ofm_scale = Scale{0x50000000, 50};
    }
    kernel = datapath.prepare(op, *this);
    kernel.gather(Box::whole(ofm), block);
    kernel.accumulate(block);
  }
  std::uint8_t* resolve(const Access& access) final { return &memory[access.range.begin]; }

  std::vector<std::uint8_t> memory = std::vector<std::uint8_t>(1 << 20, 1);
  Datapath datapath{NpuConfig{}};
  Kernel kernel;
  Block block;
};

template <typename Stage>
void add_case(const char* name, const char* unit, double amount, double ceiling,
              const Stage& stage) {
  benchmark::RegisterBenchmark(name, [=](benchmark::State& state) {
    const std::clock_t start = std::clock();
    while (state.KeepRunning()) stage();
    const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    const double rate = amount * static_cast<double>(state.iterations()) / seconds;
    state.counters[unit] = rate;
    if (ceiling > 0) state.counters["percent_of_ceiling"] = 100 * rate / ceiling;
  });
}

void add_cases(double macs_per_second, double bytes_per_second) {
  const auto add_mac = [&](const char* name, OpKind kind, int size, int depth, Shape3 ofm) {
    auto layer = std::make_shared<Layer>(kind, size, depth, ofm);
    add_case(name, "MAC/s", static_cast<double>(useful_macs(layer->kernel.operation())),
             macs_per_second, [layer] { layer->kernel.accumulate(layer->block); });
    return layer;
  };
  add_mac("conv 3x3, 64 to 64", OpKind::Conv, 3, 64, {8, 12, 64});
  add_mac("conv 3x3, 16 to 16", OpKind::Conv, 3, 16, {12, 32, 16});
  add_mac("depthwise 3x3", OpKind::Depthwise, 3, 64, {8, 12, 64});
  const auto layer = add_mac("conv 1x1, 64 to 64", OpKind::Conv, 1, 64, {8, 12, 64});
  const auto sum = std::make_shared<Layer>(OpKind::Add, 1, 64, Shape3{8, 12, 64});

  // These count the bytes that a stage reads.
  const auto elements = static_cast<double>(layer->block.box.elements());
  const auto add_stream = [&](const char* name, int bytes_per_element, const auto& stage) {
    add_case(name, "bytes/s", elements * bytes_per_element, bytes_per_second, stage);
  };
  add_stream("gather", 1, [layer] { layer->kernel.gather(Box{layer->block.box}, layer->block); });
  add_stream("add", 2, [sum] { sum->kernel.accumulate(sum->block); });
  add_stream("output stage", 4, [layer] { layer->kernel.finish(layer->block); });
  add_stream("scatter", 1, [layer] { layer->kernel.scatter(layer->block); });

  constexpr int kWeights = 100'000;
  add_case("weight decoder", "weights/s", kWeights, 0,
           [encoded = encode_mlw(trained_like_weights(kWeights))] {
             benchmark::DoNotOptimize(decode_mlw(encoded, kWeights));
           });
}

}  // namespace
}  // namespace npusim

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  const double macs = npusim::mac_ceiling();
  const double bytes = npusim::copy_ceiling();
  benchmark::AddCustomContext("SIMD target", std::string(npusim::default_simd_target().name));
  benchmark::AddCustomContext("multiply ceiling, GMAC/s", std::to_string(macs / 1e9));
  benchmark::AddCustomContext("copy ceiling, GB/s", std::to_string(bytes / 1e9));
  npusim::add_cases(macs, bytes);
  benchmark::RunSpecifiedBenchmarks();
}
#endif
