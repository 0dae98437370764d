// Small cases with known answers. The seeded ones are in
// tools/python/tests/integer_kernels_test.py.
#include <npusim/driver/training.h>

#include <cmath>

#include "driver/tensor/tensor_fixture.h"

namespace npusim::driver::training {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

class Training : public TensorFixture {
 protected:
  using Reals = std::vector<double>;

  Tensor tensor_of(const Shape& shape, const Codes& values, DataType type = DataType::Int8,
                   float scale = 1) const {
    return context_.upload(Array::from_integers(type, shape, values), affine(scale));
  }
  static Reals reals(const Tensor& tensor) {
    Reals values;
    const Array array = tensor.dequantize();
    values.reserve(array.size());
    for (std::int64_t i = 0; i < array.size(); ++i) values.push_back(array.real(i));
    return values;
  }
};

TEST_F(Training, ALayersGradientsAreExactSums) {
  const Tensor x = tensor_of({2, 2}, {1, 2, 3, 4}, DataType::Int8, 0.5F);
  const Tensor grad = tensor_of({2, 1}, {100, -50});
  const Tensor w = tensor_of({1, 2}, {7, -9});
  for (const LayerGradients& gradients :
       {linear_backward(x, grad, w),
        conv2d_backward(x.view({2, 1, 2}), grad.view({2, 1, 1}), w.view({1, 1, 1, 2}))}) {
    EXPECT_EQ(reals(*gradients.input), (Reals{700, -900, -350, 450}));
    EXPECT_EQ(reals(*gradients.weight), (Reals{-25, 0}));
    EXPECT_EQ(reals(*gradients.bias), Reals{50});
  }
  EXPECT_FALSE(linear_backward(x, grad, w, {false, true, true}).input);
  EXPECT_REFUSED(linear_backward(x, x, w), "grad must have shape [2, 1]");

  const Mlp mlp({{Weights(w.with_quantizer(Quantizer::per_channel({1}, {-11}, 0))),
                  {.clamp = Clamp::relu()}}});
  const Tensor signs = tensor_of({2, 2}, {1, 0, -1, 0});
  EXPECT_EQ(reals(*mlp_backward(mlp, signs, mlp.activations(signs), grad)[0].input),
            (Reals{1800, 200, 0, 0}));
}

TEST_F(Training, GradientsGoBackToTheirSources) {
  const Tensor x = tensor_of({1, 3, 1}, {5, 5, 2});
  const Tensor grad = tensor_of({1, 2, 1}, {10, 4});
  EXPECT_EQ(reals(max_pool2d_backward(grad, x, {1, 2}, {Size2{1, 1}})), (Reals{10, 4, 0}));
  EXPECT_EQ(reals(adaptive_avg_pool2d_backward(grad, x)), (Reals{5, 7, 2}));

  const auto bag = [&](const BagGradientOptions& options) {
    return reals(embedding_bag_backward(grad.view({2, 1}), {2, 0, 2}, {0, 2}, 3, options));
  };
  EXPECT_EQ(bag({}), (Reals{10, 0, 14}));
  EXPECT_EQ(bag({{BagMode::Mean}, true}), (Reals{5, 0, 4.5}));
  EXPECT_EQ(bag({{BagMode::Max}, false, x.view({3, 1})}), (Reals{10, 0, 4}));

  const std::vector<Tensor> features = {tensor_of({1, 1}, {3}), tensor_of({1, 1}, {-2})};
  const std::vector<Tensor> gradients = interaction_backward(grad.view({1, 2}), features);
  EXPECT_EQ(reals(gradients[0]), Reals{2});
  EXPECT_EQ(reals(gradients[1]), Reals{12});
}

TEST_F(Training, APackedAddCarriesBetweenTheHalves) {
  const Tensor top = tensor_of({3}, {0, 0, 32767}, DataType::Int16);
  const Tensor bottom = tensor_of({3}, {-1, 0, -1}, DataType::Int16);
  packed_add_(top, bottom, tensor_of({3}, {1, -1, 1}), 0x1p-16);
  EXPECT_EQ(codes(top), (Codes{1, -1, 32767}));
  EXPECT_EQ(codes(bottom), (Codes{0, -1, -1}));
}

// The first update is the gradient's sign, and the trust ratio gives it lr times the weights' norm.
TEST_F(Training, LambsFirstStepIsARatioOfTheNorm) {
  Parameter weights(context_, Array::from_floats({2}, std::vector{0.3F, -0.4F}), 1);
  weights.lamb_step_(tensor_of({2}, {-100, 50}, DataType::Int8, 0x1p-7F), 0.1);
  const double move = 0.1 * 0.5 / std::sqrt(2);
  EXPECT_THAT(reals(weights.master()), Pointwise(DoubleNear(1e-6), Reals{0.3 + move, -0.4 - move}));
  EXPECT_EQ(codes(weights.value()), (Codes{43, -56}));
}

TEST_F(Training, TheTransformerKernelsFollowTheirFormulas) {
  const Tensor x = tensor_of({1, 2}, {1, 3});
  const Output fine = {affine(0x1p-20F), DataType::Int32};
  const double small = 1 / (1 + std::exp(2));
  EXPECT_THAT(reals(softmax(x, 1, fine)), Pointwise(DoubleNear(2e-6), Reals{small, 1 - small}));
  EXPECT_THAT(reals(layer_norm(x, {.eps = 3}, fine)),
              Pointwise(DoubleNear(2e-6), Reals{-0.5, 0.5}));
  EXPECT_THAT(reals(rms_norm(x, {.eps = 11}, fine)),
              Pointwise(DoubleNear(2e-6), Reals{0.25, 0.75}));
  EXPECT_THAT(reals(attention(x.t(), x.t(), x.t(), {.is_causal = true, .scale = 1.0F / 3}, fine)),
              Pointwise(DoubleNear(4e-6), Reals{1, 3 - 2 * small}));
  EXPECT_EQ(codes(gelu(tensor_of({2}, {-100, 100}, DataType::Int16))), (Codes{0, 100}));
  EXPECT_EQ(codes(resize(x.unsqueeze(2), {1, 3}, {ResizeMode::Bilinear, true})), (Codes{1, 2, 3}));
  EXPECT_EQ(codes(conv_transpose2d(x.unsqueeze(2), x.view({1, 1, 2, 1}), {}, {{1, 2}})),
            (Codes{1, 3, 3, 9}));
}

}  // namespace
}  // namespace npusim::driver::training
