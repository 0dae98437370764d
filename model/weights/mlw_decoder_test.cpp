// Bitstreams put together by hand. Vela's own streams are decoded by the golden suite.
#include "model/weights/mlw_decoder.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <npusim/model/error.h>

#include <random>

#include "model/u55/weight_order.h"

namespace npusim::mlw_decoder_test {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

// Pairs of a width and a value, filled up with end marks.
std::vector<std::uint8_t> bitstream(const std::vector<std::pair<int, unsigned>>& fields) {
  std::vector<std::uint8_t> bytes(16, 0xFF);
  int position = 0;
  for (const auto& [bits, value] : fields) {
    for (int bit = 0; bit < bits; ++bit, ++position) {
      if ((value >> bit & 1) == 0) bytes[position / 8] ^= 1 << position % 8;
    }
  }
  return bytes;
}

// Three raw 9-bit weights, without palette or runs.
const std::vector<std::uint8_t> kRaw = bitstream(
    {{3, 6}, {15, 2}, {3, 7}, {1, 0}, {1, 1}, {5, 0}, {5, 0}, {3, 7}, {9, 510}, {9, 511}, {9, 3}});

TEST(MlwDecoding, RawWeightsAreSignAndMagnitude) {
  EXPECT_THAT(decode_mlw(kRaw, 3), ElementsAre(255, -255, -1));
}

TEST(MlwDecoding, PaletteDirectIndicesAndRuns) {
  // Palette {4, -2} and offset 10; indices 1 and 3; runs of 1, 0 and 2.
  const auto stream = bitstream({{3, 0},
                                 {15, 1},
                                 {3, 0},
                                 {1, 0},
                                 {1, 1},
                                 {5, 10},
                                 {5, 1},
                                 {3, 2},
                                 {4, 8},
                                 {4, 5},
                                 {12, 0b111},
                                 {12, 0b011001},
                                 {3, 0b010}});
  EXPECT_THAT(decode_mlw(stream, 100), ElementsAre(0, -2, -5, 0, 0));
}

TEST(MlwDecoding, DamageIsNamed) {
  const auto refuses = [](std::span<const std::uint8_t> stream, int most, const char* cause) {
    EXPECT_THAT([&] { decode_mlw(stream, most); }, ThrowsMessage<DeviceFault>(HasSubstr(cause)));
  };
  refuses(kRaw, 2, "more than the 2 weights");
  refuses(std::span(kRaw).first(6), 3, "ends inside a slice");
  refuses(bitstream({{3, 4}}), 3, "reserved");
  refuses(bitstream({{3, 6}, {15, 0}, {3, 0}, {2, 0}}), 3, "no palette");
  refuses(bitstream({{3, 6}, {15, 0}, {3, 7}, {2, 2}, {5, 9}, {5, 0}, {3, 7}, {9, 511}}), 3,
          "outside -255");
}

TEST(WeightOrdering, VisitsEveryWeightOnceInAStreamOfTheStatedLength) {
  std::mt19937 random(3);
  const auto up_to = [&](int most) { return 1 + static_cast<int>(random() % most); };
  for (int round = 0; round < 60; ++round) {
    const bool depthwise = round % 3 == 0;
    const npusim::u55::WeightGeometry g{
        depthwise,    round % 3 == 1 ? WeightOrder::PartKernel : WeightOrder::DepthFirst,
        up_to(30),    depthwise ? 1 : up_to(40),
        up_to(6),     up_to(10),
        4 * up_to(2), 4 * up_to(2),
        8 * up_to(3), 4 * up_to(2),
        up_to(2),     up_to(2)};
    std::vector<int> visits(static_cast<std::size_t>(g.ofm_depth) * g.taps_y * g.taps_x *
                            g.ifm_depth);
    for (int core = 0; core < g.cores; ++core) {
      std::uint64_t length = 0;
      for_each_weight_run(g, core, [&](const WeightRun& run) {
        length += run.length;
        const int tap = (run.ofm_c * g.taps_y + run.tap_y) * g.taps_x + run.tap_x;
        for (int i = 0; i < run.valid; ++i) ++visits.at(tap * g.ifm_depth + run.ifm_c + i);
      });
      EXPECT_EQ(length, g.stream_length(core)) << round;
    }
    EXPECT_EQ(std::ranges::count(visits, 1), std::ssize(visits)) << round;
  }
}

}  // namespace npusim::mlw_decoder_test
