#include "model/weights/mlw_encoder.h"

#include <gtest/gtest.h>
#include <npusim/model/error.h>

#include <algorithm>
#include <functional>
#include <random>

#include "model/weights/mlw_decoder.h"

namespace npusim::mlw_encoder_test {

using Weights = std::vector<std::int16_t>;
using Draw = std::function<int(std::mt19937&)>;

Weights drawn(std::size_t count, const Draw& draw) {
  std::mt19937 random(count);
  Weights weights(count);
  for (std::int16_t& weight : weights) weight = static_cast<std::int16_t>(draw(random));
  return weights;
}

int uniform(std::mt19937& random, int reach) {
  return static_cast<int>(random() % (2 * reach + 1)) - reach;
}
int four_values(std::mt19937& random) { return std::array{-200, -7, 90, 255}.at(random() % 4); }
int sparse(std::mt19937& random) { return random() % 50 == 0 ? uniform(random, 127) : 0; }

double bits_per_weight(const Weights& weights) {
  return 8.0 * encode_mlw(weights).size() / weights.size();
}

TEST(MlwEncoder, EveryDistributionAndLengthDecodesToItself) {
  const std::vector<Draw> draws = {
      [](std::mt19937&) { return 0; },
      [](std::mt19937&) { return -255; },
      [](std::mt19937& random) { return uniform(random, 1); },
      [](std::mt19937& random) { return uniform(random, 255); },
      [](std::mt19937& random) { return uniform(random, 30) + uniform(random, 30); },
      [](std::mt19937& random) { return 100 + uniform(random, 7); },
      [](std::mt19937& random) { return uniform(random, random() % 200 == 0 ? 255 : 2); },
      [](std::mt19937& random) { return random() % 3 == 0 ? 0 : four_values(random); },
      four_values,
      sparse};
  for (std::size_t kind = 0; kind < draws.size(); ++kind) {
    for (const std::size_t count : {1, 2, 7, 8, 12, 13, 63, 64, 65, 1000, 32769, 70000}) {
      const Weights weights = drawn(count, draws[kind]);
      const std::vector<std::uint8_t> stream = encode_mlw(weights);
      EXPECT_EQ(stream.size() % 16, 0U);
      ASSERT_TRUE(decode_mlw(stream, count) == weights) << "draw " << kind << ", " << count;
    }
  }
}

TEST(MlwEncoder, PalettesAndZeroRunsComeNearTheEntropy) {
  EXPECT_LT(bits_per_weight(drawn(20000, four_values)), 2.02);
  EXPECT_LT(bits_per_weight(drawn(20000, sparse)), 0.4);
  EXPECT_LT(bits_per_weight(drawn(20000, [](auto& random) { return uniform(random, 127); })), 8.02);
}

TEST(MlwEncoder, SlicesFollowAChangeOfSpread) {
  Weights weights = drawn(4000, [](auto& random) { return uniform(random, 1); });
  std::ranges::copy(drawn(4000, [](auto& random) { return uniform(random, 127); }),
                    std::back_inserter(weights));
  EXPECT_LT(bits_per_weight(weights), 5.6);
  EXPECT_TRUE(decode_mlw(encode_mlw(weights), weights.size()) == weights);
}

TEST(MlwEncoder, RefusesMoreThanNineBits) {
  EXPECT_THROW(encode_mlw(Weights{1, -256}), Error);
  EXPECT_TRUE(encode_mlw({}).empty());
}

}  // namespace npusim::mlw_encoder_test
