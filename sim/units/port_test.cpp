// The closed forms against counting burst by burst.
#include <gtest/gtest.h>

#include <random>
#include <vector>

#include "sim/units/axi_port.h"

namespace npusim::sim::port_test {

Traffic read_traffic(const BusShape& bus, const FeatureMap& map, const Box& box) {
  RunList list;
  list_read(map, box, list);
  return traffic_of(bus, list);
}

Traffic write_traffic(const BusShape& bus, const FeatureMap& map, const Box& box, int group) {
  RunList list;
  list_write(map, box, group, list);
  return traffic_of(bus, list);
}

Traffic dma_traffic(const BusShape& bus, const DmaOperation& dma, const DmaSide& side) {
  RunList list;
  list_dma(dma, side, 0, dma.total_bytes(), list);
  return traffic_of(bus, list);
}

Traffic count_runs(const BusShape& bus, const FeatureMap& map, const Box& box) {
  Traffic total;
  for_each_run(map, box, [&](ByteRange run) {
    total.bursts += (run.end - 1) / bus.burst_bytes - run.begin / bus.burst_bytes + 1;
    total.beats += (run.end - 1) / bus.beat_bytes - run.begin / bus.beat_bytes + 1;
  });
  return total;
}

TEST(Traffic, EqualsCountingWhenEveryAlignmentOccursAlike) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    const int depth = 1 + static_cast<int>(random() % 40);
    const DataType type = round % 2 == 0 ? DataType::Int8 : DataType::Int16;
    const FeatureMap map = FeatureMap::dense(0, 2 * (random() % 64), type, {64, 69, depth});
    const int c = static_cast<int>(random() % depth);
    const Box box = {0, static_cast<int>(random() % 5), c, 64, 1 + round % 9, depth - c};
    const BusShape bus = {round % 3 == 0 ? 16 : 8, 64};
    EXPECT_EQ(read_traffic(bus, map, box), count_runs(bus, map, box)) << "round " << round;
  }
}

TEST(Traffic, BeatsAreExactAtAnyAlignmentAndAcrossTiles) {
  std::mt19937 random(2);
  for (int round = 0; round < 200; ++round) {
    const int depth = 1 + static_cast<int>(random() % 40);
    FeatureMap map = FeatureMap::dense(0, random() % 64, DataType::Int8, {9, 11, depth});
    map.height0 = map.height1 = 1 + round % 12;
    map.tile_offsets[2] = 5000 + random() % 64;
    const Box box = {1, 2, 0, 1 + round % 7, 1 + round % 5, depth};
    EXPECT_EQ(read_traffic({}, map, box).beats, count_runs({}, map, box).beats)
        << "round " << round;
  }
}

TEST(Traffic, BricksMoveWhole) {
  const FeatureMap map = FeatureMap::dense(0, 0, DataType::Int8, {2, 4, 17}, Layout::Nhcwb16);
  EXPECT_EQ(read_traffic({}, map, Box::whole(map.shape)), (Traffic{4, 32}));
  EXPECT_EQ(write_traffic({}, map, Box::whole(map.shape), 16), (Traffic{4, 32}));
}

TEST(Traffic, DeepPixelsAreWrittenInGroups) {
  const FeatureMap map = FeatureMap::dense(0, 0, DataType::Int8, {1, 2, 64});
  EXPECT_EQ(read_traffic({}, map, Box::whole(map.shape)), (Traffic{2, 16}));
  EXPECT_EQ(write_traffic({}, map, Box::whole(map.shape), 16), (Traffic{8, 16}));
  EXPECT_EQ(write_traffic({}, map, Box::whole(map.shape), 32), (Traffic{4, 16}));
}

TEST(Traffic, RowsOfADmaAreBurstsOfTheirOwn) {
  const DmaOperation dma = {.source = {.dimensions = 2}, .bytes = 16, .rows = 8, .row_skip = 48};
  EXPECT_EQ(dma_traffic({16, 64}, dma, dma.source), (Traffic{8, 8}));
  EXPECT_EQ(dma_traffic({16, 64}, dma, dma.destination), (Traffic{2, 8}));
}

constexpr int kBurstBeats = 8;
constexpr UnitParameters kNoOverheads = {.memory_latency = 0, .bus_pipeline_cycles = 0};

Cycle read_burst_by_burst(const PortTiming& timing, int bursts) {
  const Cycle period = timing.pulse_on + timing.pulse_off;
  std::vector<Cycle> done;
  Cycle time = 0;
  Cycle period_start = 0;
  int spent = 0;
  for (int i = 0; i < bursts; ++i) {
    if (i >= timing.max_reads) time = std::max(time, done[i - timing.max_reads]);
    while (time - period_start >= static_cast<Cycle>(timing.pulse_on) ||
           (timing.bandwidth_cap != 0 && spent >= timing.bandwidth_cap)) {
      period_start += period;
      time = std::max(time, period_start);
      spent = 0;
    }
    spent += kBurstBeats;
    done.push_back(std::max(time + timing.read_latency, i == 0 ? 0 : done.back()) + kBurstBeats);
  }
  return done.back();
}

TEST(AxiPort, AgreesWithBurstByBurst) {
  const std::vector<PortTiming> timings = {
      {2, 0, 64, 0, 320, 80, 50},       {2, 0, 64, 0, 320, 80, 0},  {2, 0, 16, 0, 320, 80, 200},
      {8, 8, 32, 32, 3999, 1, 4000},    {1, 0, 100, 0, 1000, 0, 0}, {4, 0, 90, 0, 900, 100, 250},
      {24, 0, 500, 0, 4000, 1000, 1172}};
  constexpr int kBursts = 4096;
  for (const PortTiming& timing : timings) {
    const auto expected = static_cast<double>(read_burst_by_burst(timing, kBursts));
    for (const std::uint64_t piece : {kBursts, 16, 1}) {
      AxiPort port(timing, kNoOverheads);
      TransferTimes transfer;
      for (std::uint64_t i = 0; i < kBursts / piece; ++i) {
        transfer = port.read(transfer.last_address, {piece, piece * kBurstBeats}, 32);
      }
      EXPECT_NEAR(static_cast<double>(transfer.done), expected, 0.05 * expected)
          << "latency " << timing.read_latency << ", pieces of " << piece;
      EXPECT_NEAR(port.peak_beats_per_cycle(kBurstBeats, 32) * expected, kBursts * kBurstBeats,
                  0.05 * kBursts * kBurstBeats);
    }
  }
}

TEST(AxiPort, TheLowerOfBothLimitsCounts) {
  const auto done = [](int system_limit, int register_limit) {
    AxiPort port({.max_reads = system_limit, .read_latency = 100}, kNoOverheads);
    return port.read(0, {4, 4 * kBurstBeats}, register_limit).done;
  };
  EXPECT_EQ(done(0, 32), 132);
  EXPECT_EQ(done(1, 32), 4 * 108);
  EXPECT_EQ(done(0, 1), 4 * 108);
}

TEST(AxiPort, ReadsAndWritesShareTheCapButNotTheBus) {
  AxiPort free({}, kNoOverheads);
  EXPECT_EQ(free.read(0, {8, 64}, 32).done, 64);
  EXPECT_EQ(free.write(0, {8, 64}, 16).done, 64);
  AxiPort capped({.pulse_on = 1000, .bandwidth_cap = 64}, kNoOverheads);
  EXPECT_EQ(capped.read(0, {8, 64}, 32).done, 64);
  EXPECT_EQ(capped.write(0, {8, 64}, 16).done, 1064);
}

TEST(AxiPort, PortsSideBySideShareTheWorkButNotAReadersBuffer) {
  const PortTiming timing = {.max_reads = 2, .read_latency = 96};
  EXPECT_EQ(AxiPort(timing, kNoOverheads, 2).read(0, {8, 64}, 32).done, 96 + 100 + 16U);
  EXPECT_EQ(AxiPort(timing, kNoOverheads, 2).read(0, {8, 64}, 32, 8).done, 800U);
}

TEST(AxiPort, NoAddressPassesBetweenPulses) {
  AxiPort port({.read_latency = 10, .pulse_on = 100, .pulse_off = 400}, kNoOverheads);
  EXPECT_EQ(port.read(99, {1, 1}, 32).done, 110);
  EXPECT_EQ(port.read(100, {1, 1}, 32).done, 511);
}

}  // namespace npusim::sim::port_test
