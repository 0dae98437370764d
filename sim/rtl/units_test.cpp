// The built-in units against the model, on commands that reach their corners.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bit>

#include "model/base/unaligned.h"
#include "model/u55/family.h"
#include "model/u55/scale_record.h"
#include "sim/rtl/test_support.h"
#include "sim/u55/constants.h"

namespace npusim::sim::rtl_test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;
using enum DataType;

class RtlUnits : public ::testing::TestWithParam<NpuConfig> {
 protected:
  void SetUp() override {
    if (!Rtl::has_built_in_units()) GTEST_SKIP() << "built without Verilator";
    start(30);
  }
  void start(int stall_percent) {
    rtl_.emplace(RtlOptions{
        .units = "mac,output,dma", .stall_percent = stall_percent, .mismatch_waves = ""});
    stages_ = rtl_->stages(GetParam());
  }

  template <typename Operation>
  void expect_exact(const Operation& op) {
    Stages model;
    EXPECT_TRUE(bench_.result_of(*stages_, op) == bench_.result_of(model, op));
  }
  RtlUnitReport report(const std::string& name) const {
    for (const RtlUnitReport& unit : rtl_->report().units) {
      if (unit.name == name) return unit;
    }
    return {};
  }

  void randomize_output(KernelOperation& op) {
    op.rounding = bench_.one_of({Rounding::Double, Rounding::Truncate, Rounding::Natural});
    if (element_bytes(op.ofm.type) == 4) return;
    op.ofm.zero_point = bench_.small(op.activation.min, op.activation.max);
    op.activation.min += bench_.small(0, 20);
    op.activation.max -= bench_.small(0, 20);
  }

  Workbench bench_{GetParam(), 1};
  std::optional<Rtl> rtl_;
  std::shared_ptr<Stages> stages_;
};

TEST_P(RtlUnits, ConvolutionsAreExact) {
  for (int i = 0; i < 24; ++i) {
    const DataType in = bench_.one_of({Int8, UInt8, Int16, UInt16});
    const Window window = {.height = bench_.small(2, 3),
                           .width = bench_.small(1, 3),
                           .stride_y = bench_.small(1, 2),
                           .pad_top = bench_.small(0, 1)};
    KernelOperation op = bench_.operation(
        i % 2 == 0 ? OpKind::Conv : OpKind::Depthwise, in, bench_.one_of({Int8, Int16, Int32}),
        {bench_.small(1, 5), bench_.small(1, 5), bench_.small(1, 20)}, bench_.small(1, 20), window);
    op.ifm.zero_point = static_cast<int>(bench_.between(min_value(in), max_value(in)));
    op.accumulator_bits = bench_.one_of({32, 40});
    randomize_output(op);
    bench_.add_weights(
        op, [&] { return bench_.small(-255, 255); },
        [&] {
          return npusim::u55::ScaleRecord{
              bench_.between(-(1LL << 39), (1LL << 39) - 1) >> bench_.small(0, 30),
              {static_cast<std::uint32_t>(bench_.between(0, UINT32_MAX)), bench_.small(30, 63)}};
        });
    expect_exact(op);
  }
  EXPECT_THAT(report("mac").bypassed, IsEmpty());
  EXPECT_THAT(report("output").bypassed, IsEmpty());
}

TEST_P(RtlUnits, SumsWrapAtTheAccumulatorsWidth) {
  constexpr std::int64_t kSum = -32768LL * 255 * 512;
  for (int i = 0; i < 512; ++i) store_integer(&bench_.bytes()[2 * i], 2, -32768);
  for (const int bits : {32, 40}) {
    KernelOperation op = bench_.operation(OpKind::Conv, Int16, Int32, {1, 1, 1}, 512);
    op.accumulator_bits = bits;
    bench_.add_weights(
        op, [] { return 255; },
        [] {
          return npusim::u55::ScaleRecord{0, {1, 4}};
        });
    bench_.run(*stages_, op);
    EXPECT_EQ(load_integer(&bench_.bytes()[Workbench::kOfm], Int32),
              (bits == 40 ? kSum : static_cast<std::int32_t>(kSum)) / 16);
  }
}

TEST_P(RtlUnits, PoolsSumOnTheArray) {
  for (const DataType in : {Int8, UInt8, Int16}) {
    KernelOperation average = bench_.operation(OpKind::AveragePool, in, in, {3, 3, 11}, 11,
                                               {.height = 3, .width = 2, .stride_x = 2});
    average.ofm_scale = {0x2AAAAAAB, 32};
    expect_exact(average);
    expect_exact(bench_.operation(OpKind::ReduceSum, in, Int32, {3, 2, 1}, 21));
  }
  EXPECT_THAT(report("mac").bypassed, IsEmpty());
  EXPECT_GT(report("mac").transactions, 0);
}

TEST_P(RtlUnits, EveryShiftRoundsAsTheModelDoes) {
  for (int shift = 0; shift < 64; ++shift) {
    for (const Rounding rounding : {Rounding::Double, Rounding::Truncate, Rounding::Natural}) {
      // 64-bit products, which saturate at small shifts.
      KernelOperation wide = bench_.operation(OpKind::Mul, Int32, Int32, {1, 1, 15});
      wide.ofm_scale = {1, shift};
      wide.rounding = rounding;
      expect_exact(wide);
      // A factor of 1/2 or 1/4 makes many ties, in both steps of double rounding.
      KernelOperation ties = bench_.operation(OpKind::AveragePool, Int16, Int16, {1, 1, 15});
      ties.ofm_scale = {1U << std::clamp(shift - 1 - shift % 2, 0, 30), shift};
      ties.rounding = rounding;
      expect_exact(ties);
    }
  }
}

TEST_P(RtlUnits, TablesAreExact) {
  const std::pair<DataType, DataType> kRangeAndOfm[] = {
      {Int8, Int8}, {UInt8, UInt8}, {Int8, Int32}, {Int16, Int16}, {Int8, Int8}};
  for (const auto& [range, out] : kRangeAndOfm) {
    KernelOperation op = bench_.operation(OpKind::AveragePool, range, out, {4, 8, 32});
    op.activation = {.function = Activation::Function::Table,
                     .table = element_bytes(out) == 1 ? bench_.small(0, 7) : 0,
                     .min = static_cast<int>(min_value(range)),
                     .max = static_cast<int>(max_value(range))};
    if (range != out) op.activation.range = range;
    expect_exact(op);
  }
  EXPECT_THAT(report("output").bypassed, IsEmpty());
}

TEST_P(RtlUnits, TransfersOfAnyShapeAndAlignmentAreExact) {
  for (int i = 0; i < 100; ++i) {
    DmaOperation dma = bench_.copy(bench_.small(0xE00, 0x1100), bench_.small(0x8000, 0x8100),
                                   bench_.small(1, i % 2 == 0 ? 20 : 150));
    DmaSide& spread = i % 3 == 0 ? dma.destination : dma.source;
    spread.dimensions = bench_.small(1, 3);
    if (spread.dimensions > 1) dma.rows = bench_.small(1, 4);
    if (spread.dimensions > 2) dma.planes = bench_.small(1, 3);
    dma.row_skip = bench_.small(-200, 200);
    dma.plane_skip = bench_.small(-300, 900);
    if (i % 10 == 1) dma.destination = {.shram = true, .offset = 0x400};
    expect_exact(dma);
  }
  EXPECT_THAT(report("dma").bypassed, IsEmpty());
}

// The cycles that twice the work adds are free of each pipeline's latency.
TEST_P(RtlUnits, RatesAreThoseOfTheTimingModel) {
  const auto cycles = [&](const char* unit, const auto& op) {
    start(0);
    bench_.run(*stages_, op);
    return report(unit).cycles;
  };
  const auto added_cycles = [&](const char* unit, OpKind kind, DataType in) {
    std::uint64_t added = 0;
    for (const int height : {2, 4}) {
      KernelOperation op = bench_.operation(kind, in, Int8, {height, 4, 16}, 32, {.width = 4});
      bench_.add_weights(
          op, [] { return 1; }, [] { return npusim::u55::ScaleRecord{}; });
      added = cycles(unit, op) - added;
    }
    return added;
  };
  constexpr int kOutputs = 2 * 4 * 16;
  const NpuConfig& config = GetParam();
  const int macs = config.macs / config.cores;
  EXPECT_EQ(added_cycles("mac", OpKind::Conv, Int8), kOutputs * 4 * 32 / macs);
  EXPECT_EQ(added_cycles("mac", OpKind::Conv, Int16), 2 * kOutputs * 4 * 32 / macs);
  EXPECT_EQ(added_cycles("mac", OpKind::Depthwise, Int8),
            kOutputs * u55::kStepCycles / config.micro_block.elements());

  // The U55-32's half a value a cycle would be half a lane.
  const int rate =
      std::min(u55::kRateOther[std::countr_zero(macs / 32U)], u55::kOutputRateElements);
  EXPECT_EQ(added_cycles("output", OpKind::Conv, Int8), kOutputs * rate / u55::kOutputRateElements);

  EXPECT_EQ(cycles("dma", bench_.copy(0, Workbench::kOfm, 2048)) -
                cycles("dma", bench_.copy(0, Workbench::kOfm, 1024)),
            1024 / config.axi_beat_bytes);
}

TEST_P(RtlUnits, WhatAUnitCannotDoIsReported) {
  const Shape3 shape = {2, 3, 5};
  expect_exact(bench_.operation(OpKind::MaxPool, Int8, Int8, shape));
  expect_exact(
      bench_.operation(OpKind::AveragePool, Int8, Int8, shape, 5, {.height = 2, .pad_top = 1}));
  expect_exact(bench_.operation(OpKind::ReduceSum, Int32, Int32, {2, 3, 1}, 5));
  KernelOperation tanh = bench_.operation(OpKind::Add, Int16, Int16, shape);
  tanh.activation.function = Activation::Function::Tanh;
  expect_exact(tanh);
  expect_exact(bench_.copy(0, 16, 64));

  EXPECT_THAT(report("mac").bypassed,
              ElementsAre(Pair("32-bit input", 6), Pair("elementwise operator", 30),
                          Pair("max pool", 30), Pair("padded average pool", 30)));
  EXPECT_THAT(report("output").bypassed, ElementsAre(Pair("tanh or sigmoid", 30)));
  EXPECT_THAT(report("dma").bypassed, ElementsAre(Pair("source overlaps destination", 64)));
  EXPECT_EQ(report("mac").cycles, 0);
  EXPECT_EQ(report("dma").cycles, 0);
}

INSTANTIATE_TEST_SUITE_P(, RtlUnits,
                         ::testing::ValuesIn(npusim::u55::family().configs().begin(),
                                             npusim::u55::family().configs().end()));

}  // namespace
}  // namespace npusim::sim::rtl_test
