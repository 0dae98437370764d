// What the samples from LiteRT cannot show: ties, explicit padding, and refusals.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "conformance/reference/conv.h"
#include "conformance/reference/movement.h"
#include "conformance/reference/normalize.h"
#include "conformance/reference/pool.h"
#include "conformance/reference/reduce.h"
#include "conformance/reference/rounding.h"

namespace npusim::reference::kernels_test {
namespace {

using testing::Each;
using testing::ElementsAre;

const Quantization kUnit = Quantization::per_tensor(1, 0);

Tensor codes(const Shape& shape, const Indices& values, const Quantization& quantization = kUnit) {
  return Tensor::from_integers(Type::Int8, shape, values, quantization);
}

TEST(ReferenceRounding, TheProductSendsTiesUpAndTheShiftAwayFromZero) {
  EXPECT_EQ(rescale(-1, Multiplier::of(0.5)), 0);
  EXPECT_EQ(rescale(1, Multiplier::of(0.5)), 1);
  EXPECT_EQ(rescale(-2, Multiplier::of(0.25)), -1);
  // 0.25 becomes 1: a half rounds to 1, and the half of that again.
  EXPECT_EQ(rescale(1, Multiplier::of(0.25)), 1);
  EXPECT_EQ(rescale_wide(1, Multiplier::of(0.25)), 0);
  EXPECT_EQ(rescale_wide(-2, Multiplier::of(0.25)), 0);
  EXPECT_EQ(high_product(INT32_MIN, INT32_MIN), INT32_MAX);
}

TEST(ReferenceRounding, MultipliersCarryAndVanish) {
  EXPECT_EQ(Multiplier::of(1 - 0x1p-40), (Multiplier{1 << 30, 1}));
  EXPECT_EQ(Multiplier::of(0x1p-40), Multiplier{});
  EXPECT_THROW(Multiplier::of(0x1p31), Refusal);
}

TEST(ReferenceKernels, ExplicitPaddingIsRealZeroInSumsAndAbsentInPools) {
  const Tensor input = codes({1, 1, 3, 1}, {11, 12, 14}, Quantization::per_tensor(1, 10));
  const Sliding padded = {.x = {.pad_before = 1, .pad_after = 1}};
  EXPECT_THAT(conv2d_sums(input, codes({1, 1, 2, 1}, {1, 10}), padded).integers(),
              ElementsAre(10, 21, 42, 4));
  EXPECT_THAT(average_pool(input, {1, 2, padded}, FusedActivation::None, input.like()).integers(),
              ElementsAre(11, 12, 13, 14));
}

TEST(ReferenceKernels, SumRescalesAsRealArithmeticDoes) {
  const Tensor input = codes({2, 2}, {13, 15, -7, 3}, Quantization::per_tensor(0.5F, 3));
  const OutputSpec output = {Type::Int8, Quantization::per_tensor(0.25F, -1)};
  EXPECT_THAT(reduce(Reduction::Sum, input, {1}, output).integers(), ElementsAre(43, -21));
}

TEST(ReferenceKernels, SoftmaxOfManyEqualValuesIsZero) {
  const Tensor flat = codes({1000}, Indices(1000, 5));
  EXPECT_THAT(softmax(flat, 1, flat.like()).integers(), Each(-128));
}

TEST(ReferenceKernels, BroadcastRepeatsAxesOfSizeOne) {
  const Tensor column = codes({2, 1}, {1, 2});
  EXPECT_THAT(broadcast_to(column, {1, 2, 2}, column.like()).integers(), ElementsAre(1, 1, 2, 2));
  EXPECT_THROW(broadcast_to(column, {3, 1}, column.like()), Refusal);
}

TEST(ReferenceKernels, RefusesBeforeItAllocatesOrReadsOutside) {
  const Tensor input = codes({2}, {1, 2});
  EXPECT_THROW(pad(input, {0, 1 << 27}, nullptr, {Type::Int8, kUnit, Shape{4}}), Refusal);
  EXPECT_THROW(tile(input, {1 << 28}, input.like()), Refusal);
  EXPECT_THROW(slice(input, {1}, {2}, input.like()), Refusal);
  EXPECT_THROW(gather(input, codes({1}, {2}), 0, 0, input.like()), Refusal);
  EXPECT_THROW(transpose(codes({1, 2}, {1, 2}), {1, 1}, input.like()), Refusal);
}

TEST(ScatterNd, AddsUpdatesOfOnePlaceIntoZeros) {
  const Tensor updates = codes({3}, {100, 7, 100});
  EXPECT_EQ(scatter_nd(codes({3, 1}, {2, 0, 2}), updates, {4}, updates.like()).integers(),
            (std::vector<std::int64_t>{7, 0, -56, 0}));
  EXPECT_THROW(scatter_nd(codes({3, 1}, {2, 0, 4}), updates, {4}, updates.like()), Refusal);
}

}  // namespace
}  // namespace npusim::reference::kernels_test
