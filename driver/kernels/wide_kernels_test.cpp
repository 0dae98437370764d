// Kernels with int32 operands and results, at the limits of the type.
#include <npusim/driver/kernels.h>

#include <algorithm>

#include "driver/tensor/tensor_fixture.h"

namespace npusim::driver {
namespace {

class WideKernels : public TensorFixture {
 protected:
  static std::int64_t saturated(std::int64_t value) {
    return std::clamp<std::int64_t>(value, INT32_MIN, INT32_MAX);
  }
  Tensor tensor_of(const Codes& values, DataType type = DataType::Int32) const {
    return context_.upload(Array::from_integers(type, {std::ssize(values)}, values));
  }
  // For every pair of corner values, by rows.
  Codes each_pair(const std::function<std::int64_t(std::int64_t, std::int64_t)>& function) const {
    Codes results;
    for (const std::int64_t a : corners_) {
      for (const std::int64_t b : corners_) results.push_back(saturated(function(a, b)));
    }
    return results;
  }

  const Codes corners_ = {INT32_MIN, -INT32_MAX, -65537, -65536, -32768,     -3,       -2, -1, 0, 1,
                          2,         3,          32768,  65535,  1431655765, INT32_MAX};
  const Tensor row_ = tensor_of(corners_);
  const Tensor column_ = row_.unsqueeze(1);
};

TEST_F(WideKernels, ArithmeticSaturates) {
  EXPECT_EQ(codes(add(column_, row_)), each_pair(std::plus()));
  EXPECT_EQ(codes(sub(column_, row_)), each_pair(std::minus()));
  EXPECT_EQ(codes(mul(column_, row_)), each_pair(std::multiplies()));
  EXPECT_EQ(codes(maximum(column_, row_)),
            each_pair([](auto a, auto b) { return std::max(a, b); }));
  // 3 * 1431655765 / 2 is half a code below 2^31.
  EXPECT_EQ(codes(mul(column_, row_, {affine(2)})),
            each_pair([](auto a, auto b) { return (a * b + 1) >> 1; }));
}

TEST_F(WideKernels, ComparisonsSeeRealValues) {
  EXPECT_EQ(codes(compare(column_, row_, Comparison::Equal)), each_pair(std::equal_to()));
  EXPECT_EQ(codes(compare(column_, row_, Comparison::NotEqual)), each_pair(std::not_equal_to()));
  EXPECT_EQ(codes(compare(column_, row_, Comparison::Less)), each_pair(std::less()));
  EXPECT_EQ(codes(compare(column_, row_, Comparison::LessEqual)), each_pair(std::less_equal()));
  EXPECT_EQ(codes(compare(column_, row_, Comparison::Greater)), each_pair(std::greater()));
  EXPECT_EQ(codes(compare(column_, row_, Comparison::GreaterEqual)),
            each_pair(std::greater_equal()));
  const Tensor halves = counting({5}, affine(0.5F, 1));
  EXPECT_EQ(codes(compare(halves, tensor_of({1}), Comparison::Less)), (Codes{1, 1, 1, 0, 0}));
}

TEST_F(WideKernels, SumsAreExactWhereTheyFit) {
  EXPECT_EQ(codes(sum(tensor_of({INT32_MAX, INT32_MAX, INT32_MIN, -5}))), Codes{INT32_MAX - 6});
  EXPECT_EQ(codes(sum(tensor_of({INT32_MIN, -1}))), Codes{INT32_MIN});
  EXPECT_EQ(codes(sum(tensor_of({-30001}).expand({70001}))), Codes{-30001LL * 70001});
  EXPECT_EQ(codes(sum(counting({2, 3}, affine(2, 1)), {0}, true)), (Codes{1, 3, 5}));
  EXPECT_EQ(codes(sum(counting({0, 2}), {0})), (Codes{0, 0}));
  EXPECT_EQ(codes(mean(tensor_of({INT32_MAX, INT32_MAX}), {0})), Codes{INT32_MAX});
}

TEST_F(WideKernels, CastsWrapAndKeepTheQuantizer) {
  EXPECT_EQ(codes(cast(tensor_of({-1, 300}), DataType::UInt8)), (Codes{255, 44}));
  const Tensor wide = cast(counting({2}, affine(2, -3)), DataType::Int32);
  EXPECT_EQ(wide.quantizer(), affine(2, -3));
  EXPECT_EQ(codes(identity(wide, {affine(1), DataType::Int8})), (Codes{6, 8}));
  EXPECT_REFUSED(cast(wide, DataType::UInt8), "zero point");
}

TEST_F(WideKernels, ProductsComeAtTheProductOfTheScales) {
  const Tensor x = counting({2, 3}, affine(0.3F, 1));
  const Tensor w = counting({2, 3}, affine(0.7F));
  const Output wide = {.type = DataType::Int32};
  const Codes expected = {2, 2, 11, 38};
  EXPECT_EQ(codes(linear(x, w, {}, wide)), expected);
  EXPECT_EQ(codes(matmul(x, w.t(), wide)), expected);
  EXPECT_EQ(codes(matmul(cast(x, DataType::Int32), cast(w, DataType::Int32).t())), expected);
  EXPECT_EQ(matmul(x, w.t(), wide).quantizer(), affine(0.3F * 0.7F));
  const Output fine = {affine(0.3F * 0.7F * 0x1p-27F), DataType::Int32};
  EXPECT_EQ(codes(linear(x, w, {}, fine)), (Codes{1 << 28, 1 << 28, 11 << 27, INT32_MAX}));
}

TEST_F(WideKernels, ElementwiseKernelsUpdateInPlace) {
  for (const DataType type : {DataType::Int8, DataType::Int32}) {
    const Tensor x = counting({4}, {}, type);
    add(x, x, {.into = x});
    EXPECT_EQ(codes(x), (Codes{0, 2, 4, 6}));
    EXPECT_REFUSED(add(x, x.narrow(0, 1, 1), {.into = x}), "overlaps an input");
  }
}

}  // namespace
}  // namespace npusim::driver
