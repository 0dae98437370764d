// Values worked out from the definitions, above all for what Vela never emits.
#include "model/datapath/arithmetic.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "model/device/test_bench.h"

namespace npusim::arithmetic_test {

using ::testing::ElementsAre;
using testing::row_operation;
using testing::TestBench;
using Values = std::vector<std::int64_t>;

Values outputs(const KernelOperation& op, const Values& ifm, const Values& ifm2 = {}) {
  TestBench bench;
  bench.put(op.ifm, ifm);
  bench.put(op.ifm2, ifm2);
  EXPECT_EQ(bench.run({op}), "");
  return bench.get(op.ofm);
}

Values on_int32(OpKind kind, const Values& a, const Values& b = {}) {
  return outputs(row_operation(kind, static_cast<int>(a.size()), DataType::Int32, DataType::Int32),
                 a, b);
}

TEST(Arithmetic, AHugeProductKeepsItsSignAndItsLowBits) {
  for (const std::int64_t value : {0x7654'3210'0123, -0x7654'3210'0123}) {
    const std::int64_t result = rescale(value, {0x7FFF'FFF1, 0}, Rounding::Natural);
    EXPECT_EQ(static_cast<std::uint32_t>(result), static_cast<std::uint32_t>(value) * 0x7FFF'FFF1U);
    EXPECT_GT(value < 0 ? -result : result, std::int64_t{1} << 61);
  }
}

TEST(Rounding, EveryCodeInEveryModeEqualsRealArithmetic) {
  Values codes(256);
  std::iota(codes.begin(), codes.end(), -128);
  KernelOperation op = row_operation(OpKind::AveragePool, 256, DataType::Int8, DataType::Int8);
  op.ofm_scale = Scale{1U << 30, 32};
  for (const Rounding mode : {Rounding::Natural, Rounding::Truncate, Rounding::Double}) {
    op.rounding = mode;
    const Values actual = outputs(op, codes);
    for (int i = 0; i < 256; ++i) {
      const double code = i - 128;
      // DOUBLE halves with ties up, and then halves with ties away from zero.
      const double expected = mode == Rounding::Natural ? std::floor(code / 4 + 0.5)
                              : mode == Rounding::Truncate
                                  ? std::trunc(code / 4)
                                  : std::round(std::floor(code / 2 + 0.5) / 2);
      EXPECT_EQ(actual[i], expected) << "code " << code << ", mode " << static_cast<int>(mode);
    }
  }
}

TEST(Rounding, DoubleWithASmallShiftSendsTiesUp) {
  EXPECT_EQ(rescale(-3, {1U << 30, 31}, Rounding::Double), -1);
  EXPECT_EQ(rescale(3, {1U << 30, 31}, Rounding::Double), 2);
}

TEST(Rounding, ProductsMayExceed64Bits) {
  EXPECT_EQ(rescale((std::int64_t{1} << 39) - 1, {UINT32_MAX, 63}, Rounding::Natural), 256);
  EXPECT_EQ(rescale(-(std::int64_t{1} << 39), {UINT32_MAX, 63}, Rounding::Truncate), -255);
}

TEST(Activation, SigmoidSamplesHaveTheSumOfTflitesTable) {
  const auto samples = sigmoid_samples();
  EXPECT_EQ(std::accumulate(samples.begin(), samples.end(), 0), 15670629);
}

TEST(Activation, TanhAndSigmoidFollowTheRealFunctions) {
  for (int value = -150'000; value <= 150'000; value += 997) {
    const double x = value / 12288.0;
    EXPECT_NEAR(tanh_activation(value), 32768 * std::tanh(x), 3) << value;
    EXPECT_NEAR(sigmoid_activation(value), 32768 / (1 + std::exp(-x)), 2) << value;
  }
}

TEST(Activation, ZeroPointAndClampComeBeforeTheTable) {
  TestBench bench;
  KernelOperation op = row_operation(OpKind::AveragePool, 3, DataType::Int8, DataType::Int8);
  op.ofm.zero_point = 5;
  op.activation = {.function = Activation::Function::Table, .table = 3, .min = -10, .max = 20};
  for (int i = 0; i < 256; ++i) bench.bytes(0)[i] = 2 * (i - 128);
  bench.put(op.ifm, {-100, 1, 100});
  const std::uint64_t slot = bench.device().config().table_address(3);
  EXPECT_EQ(
      bench.run({DmaOperation{.destination = {.shram = true, .offset = slot}, .bytes = 256}, op}),
      "");
  EXPECT_THAT(bench.get(op.ofm), ElementsAre(-20, 12, 40));
}

TEST(Elementwise, ThirtyTwoBitResultsSaturateAndIgnoreTheZeroPoint) {
  KernelOperation op = row_operation(OpKind::Add, 3, DataType::Int32, DataType::Int32);
  op.ofm.zero_point = 7;
  EXPECT_THAT(outputs(op, {INT32_MAX, INT32_MIN, 100'000}, {1, -1, 1}),
              ElementsAre(INT32_MAX, INT32_MIN, 100'001));
}

TEST(Elementwise, ThirtyTwoBitMulOnlyShifts) {
  KernelOperation op = row_operation(OpKind::Mul, 1, DataType::Int32, DataType::Int32);
  op.ofm_scale = Scale{12345, 4};
  EXPECT_THAT(outputs(op, {1000}, {-16}), ElementsAre(-1000));
}

TEST(Elementwise, UnsignedProductsKeepAll64Bits) {
  KernelOperation op = row_operation(OpKind::Mul, 1, DataType::UInt32, DataType::Int32);
  op.ofm_scale = Scale{1, 40};
  EXPECT_THAT(outputs(op, {UINT32_MAX}, {UINT32_MAX}), ElementsAre(1 << 24));
}

TEST(Elementwise, BitOperators) {
  EXPECT_THAT(on_int32(OpKind::Clz, {1, 0x8000, 0, -1}), ElementsAre(31, 16, 32, 0));
  EXPECT_THAT(on_int32(OpKind::Shl, {3, -3, 1}, {4, 1, 31}), ElementsAre(48, -6, INT32_MIN));
  EXPECT_THAT(on_int32(OpKind::Shl, {0x12345678, -0x12345678}, {8, 12}),
              ElementsAre(0x34567800, -0x45678000));
  EXPECT_THAT(on_int32(OpKind::Shr, {7, -6, INT32_MAX}, {1, 2, 40}), ElementsAre(4, -1, 0));
  EXPECT_THAT(on_int32(OpKind::Abs, {-5, INT32_MIN}), ElementsAre(5, INT32_MAX));
}

TEST(Elementwise, SwapComesBeforeOperandScaling) {
  KernelOperation op = row_operation(OpKind::Sub, 2, DataType::Int8, DataType::Int16);
  op.ifm2_scalar = 12;
  op.ifm2.zero_point = 2;
  op.swap_operands = true;
  op.operand_scaling = {.a = {100, 0}, .b = 3};
  EXPECT_THAT(outputs(op, {1, -2}), ElementsAre(997, 1006));
}

TEST(Elementwise, LeakyReluSelectsBySign) {
  KernelOperation op = row_operation(OpKind::LeakyRelu, 2, DataType::Int16, DataType::Int16);
  op.ofm_scale = Scale{3, 1};
  EXPECT_THAT(outputs(op, {-100, 100}), ElementsAre(-150, 100));
}

TEST(Pool, PaddedAverageCountsOnlyRealTapsAndRoundsAway) {
  KernelOperation op = row_operation(OpKind::AveragePool, 3, DataType::Int8, DataType::Int8);
  op.window = {.width = 3, .pad_left = 1, .pad_right = 1};
  op.ofm_scale = Scale{99, 2};
  EXPECT_THAT(outputs(op, {-1, -2, 9}), ElementsAre(-2, 2, 4));
}

TEST(Pool, UpscaleRepeatsOrInsertsZeros) {
  KernelOperation op = row_operation(OpKind::AveragePool, 5, DataType::Int8, DataType::Int8);
  op.ifm.zero_point = 1;
  op.window.upscale = Upscale::Nearest;
  EXPECT_THAT(outputs(op, {2, 3, 4}), ElementsAre(1, 1, 2, 2, 3));
  op.window.upscale = Upscale::Zeros;
  EXPECT_THAT(outputs(op, {2, 3, 4}), ElementsAre(1, 0, 2, 0, 3));
}

TEST(Pool, AnOverflowingSumWrapsAndIsReported) {
  struct Listener : DeviceObserver {
    void on_undefined_result(const KernelOperation&, const UndefinedResult& result) override {
      results.push_back(result);
    }
    std::vector<UndefinedResult> results;
  } listener;
  TestBench bench;
  bench.device().add_observer(listener);
  KernelOperation op = row_operation(OpKind::ReduceSum, 2, DataType::Int32, DataType::Int32);
  op.ifm = FeatureMap::dense(1, 0, DataType::Int32, {1, 2, 2});
  bench.put(op.ifm, {1, 2, INT32_MAX, 2});
  EXPECT_EQ(bench.run({op}), "");
  EXPECT_THAT(bench.get(op.ofm), ElementsAre(3, INT32_MIN + 1));
  ASSERT_EQ(listener.results.size(), 1U);
  EXPECT_EQ(listener.results[0].x, 1);
  EXPECT_EQ(listener.results[0].value, std::int64_t{INT32_MAX} + 2);
  bench.device().remove_observer(listener);
}

}  // namespace npusim::arithmetic_test
