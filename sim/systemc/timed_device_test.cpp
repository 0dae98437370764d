#include <gmock/gmock.h>
#include <npusim/sim/timed_device.h>

#include <functional>
#include <numeric>
#include <thread>

#include "model/base/integers.h"
#include "model/core/family.h"
#include "sim/u55/test_streams.h"
#include "sim/units/stages.h"

namespace npusim::sim::testing::timed_device_test {

using ::testing::HasSubstr;

LoadedProgram timed(const TestProgram& program, const TimedOptions& options = {}) {
  return {make_timed_device(program.config, System::default_for(program.config), options), program};
}

Profile profile_of(const TestProgram& program, const TimedOptions& options = {}) {
  LoadedProgram loaded = timed(program, options);
  EXPECT_EQ(loaded.run().fault(), "");
  return *loaded.device().profile();
}

std::uint64_t stalls(const OperationProfile& op, StallCause cause) {
  return op.stall_cycles[static_cast<std::size_t>(cause)];
}

TEST(TimedDevice, IsExactUnderEverySystem) {
  const PortTiming crawling = {1, 1, 3000, 3000, 3, 5000, 1};
  for (const NpuConfig& config : family_of(NpuConfig()).configs()) {
    const TestProgram program = busy_program(config.name());
    const TestBytes expected = arena_in_fast_mode(program);
    ASSERT_NE(expected, program.arena);
    std::uint64_t quicker = 0;
    for (const System& system :
         {System::preset("no-adapter", config), System::default_for(config),
          System{"", 1, {PortTiming{}, crawling}}, System{"", 1, {crawling, crawling}}}) {
      LoadedProgram loaded(make_timed_device(config, system), program);
      EXPECT_EQ(loaded.run().fault(), "");
      EXPECT_TRUE(loaded.arena() == expected) << config.name();
      EXPECT_GT(loaded.device().profile()->active_cycles, quicker);
      quicker = loaded.device().profile()->active_cycles;
    }
  }
}

TEST(TimedDevice, CountsTheSameInEveryRunOnEveryThread) {
  const TestProgram program = busy_program("u65-512");
  LoadedProgram loaded = timed(program);
  const Profile first = *loaded.run().device().profile();
  const auto repeat = [&] {
    for (int i = 0; i < 5; ++i) EXPECT_TRUE(profile_of(program) == first);
  };
  std::thread other(repeat);
  repeat();
  other.join();
  EXPECT_TRUE(*loaded.run().device().profile() == first);
}

TEST(TimedDevice, AMissingDmaWaitCorruptsTheResult) {
  for (const bool wait : {true, false}) {
    TestProgram program;
    program.add_copy(0, 0, 4096);
    if (wait) program.add_wait(Wait::Queue::Dma);
    program.add_sum(tensor(0, {16, 16, 16}), tensor(0, {16, 16, 16}), tensor(4096, {16, 16, 16}));
    LoadedProgram loaded = timed(program);
    EXPECT_EQ(loaded.run().arena() == arena_in_fast_mode(program), wait);
    EXPECT_EQ(loaded.device().profile()->operations[1].main_stall == StallCause::DmaWait, wait);
  }
}

TEST(TimedDevice, AMissingKernelWaitCorruptsTheResult) {
  for (const bool wait : {true, false}) {
    TestProgram program;
    program.add_filter(OpKind::Conv, tensor(0, {16, 16, 32}), tensor(0x4000, {16, 16, 32}), 3);
    if (wait) program.add_wait(Wait::Queue::Kernel);
    program.add_copy(0, 0x1000, 0x1000);
    EXPECT_EQ(timed(program).run().arena() == arena_in_fast_mode(program), wait);
  }
}

TEST(TimedDevice, BlockDependencyTradesSafetyForOverlap) {
  const Shape3 shape = {4, 8, 16};
  std::vector<std::uint64_t> cycles;
  for (const int dependency : {0, 1, 3}) {
    TestProgram program;
    program.add_filter(OpKind::MaxPool, tensor(0, shape), tensor(0x1000, shape), 7)
        .block_dependency = 0;
    KernelOperation second = std::get<KernelOperation>(program.commands[0]);
    second.ifm = second.ofm;
    second.ofm = tensor(0x2000, shape);
    second.window = {};
    second.block_dependency = dependency;
    program.commands.emplace_back(second);
    LoadedProgram loaded = timed(program);
    // Each block reads the block of the same place, so only the last may be unwritten at first.
    EXPECT_EQ(loaded.run().arena() == arena_in_fast_mode(program), dependency <= 1) << dependency;
    cycles.push_back(loaded.device().profile()->active_cycles);
  }
  EXPECT_GT(cycles[0], cycles[1]);
}

TEST(TimedDevice, DmaRunsBesideKernels) {
  TestProgram program;
  program.add_filter(OpKind::Conv, tensor(0, {16, 16, 32}), tensor(0x4000, {16, 16, 32}), 3);
  program.add_copy(0, 0x8000, 2048);
  const Profile profile = profile_of(program);
  EXPECT_LT(profile.operations[1].end, profile.operations[0].end);
  EXPECT_EQ(profile.operations[1].ports[1].read_bytes, 2048);
  EXPECT_EQ(profile.operations[1].ports[0].write_beats, 256);
}

TEST(TimedDevice, ObeysRegionAndLimitRegisters) {
  TestProgram program;
  program.add_copy(0, 0, 0x4000);
  const auto run_with = [&](std::uint32_t regioncfg, std::uint32_t limit) {
    LoadedProgram loaded = timed(program);
    loaded.write(reg::REGIONCFG, regioncfg);
    loaded.write(reg::AXI_LIMIT(1), limit);
    return loaded.run().device().profile()->operations[0];
  };
  const OperationProfile flash = run_with(2, 0);
  const OperationProfile sram = run_with(1, reg::axi_limit(32, 16));
  const OperationProfile single = run_with(1, reg::axi_limit(1, 1));
  const OperationProfile longer = run_with(1, reg::axi_limit(1, 1) | 1);
  EXPECT_EQ(flash.ports[1].read_beats, 0x800);
  EXPECT_EQ(sram.ports[0].read_beats, 0x800);
  EXPECT_GT(flash.cycles, 3 * sram.cycles);
  EXPECT_GT(single.cycles, 2 * sram.cycles);
  EXPECT_LT(longer.cycles, single.cycles * 2 / 3);
}

TEST(Profile, ExplainsASeventeenthChannel) {
  const auto convolution = [](int depth) {
    TestProgram program;
    program.add_filter(OpKind::Conv, tensor(0, {16, 16, 32}), tensor(0x4000, {16, 16, depth}), 1);
    LoadedProgram loaded(
        make_timed_device(program.config, System::preset("no-adapter", program.config)), program);
    return loaded.run().device().profile()->operations[0];
  };
  const OperationProfile even = convolution(16);
  const OperationProfile odd = convolution(17);
  EXPECT_EQ(even.macs, 16 * 16 * 32 * 16);
  EXPECT_EQ(even.padding_waste, 0);
  EXPECT_EQ(even.busy_cycles, even.macs / 128);
  EXPECT_DOUBLE_EQ(odd.padding_waste, 7.0 / 24);
  EXPECT_EQ(odd.ports[0].write_bytes, 2 * even.ports[0].write_bytes);
  EXPECT_LT(odd.mac_use, 0.8 * even.mac_use);
}

TEST(Profile, BlamesTheWeightsOfADenseLayer) {
  TestProgram program;
  program.add_filter(OpKind::Conv, tensor(0, {1, 1, 256}), tensor(0x4000, {1, 1, 64}), 1);
  EXPECT_EQ(profile_of(program).operations[0].main_stall, StallCause::WeightRead);
  LoadedProgram loaded(
      make_timed_device(program.config, System::preset("no-adapter", program.config)), program);
  EXPECT_EQ(loaded.run().device().profile()->operations[0].main_stall, StallCause::WeightDecode);
}

TEST(Profile, AddsUp) {
  const TestProgram program = busy_program("u55-256");
  const Profile profile = profile_of(program);
  std::uint64_t shares = 0;
  std::uint64_t explained = 0;
  std::array<std::uint64_t, 2> reads = {0, ceil_div(4 * program.words().size(), 8U)};
  for (const OperationProfile& op : profile.operations) {
    EXPECT_LT(op.start, op.end);
    for (int port = 0; port < 2; ++port) reads[port] += op.ports[port].read_beats;
    if (op.kind == "dma") continue;
    shares += op.cycles;
    explained += std::accumulate(op.stall_cycles.begin(), op.stall_cycles.end(), op.busy_cycles);
  }
  EXPECT_EQ(shares, profile.operations.back().end);
  EXPECT_EQ(shares, profile.active_cycles);
  EXPECT_NEAR(explained, shares, 0.01 * shares);
  EXPECT_EQ(reads[0], profile.ports[0].read_beats);
  EXPECT_EQ(reads[1], profile.ports[1].read_beats);
  EXPECT_TRUE(profile.timeline.empty());
}

TEST(Profile, TheTimelineIsBoundedAndInOrder) {
  const TestProgram program = busy_program("u55-32");
  const Profile fine = profile_of(program, {.timeline_intervals = kDefaultTimelineIntervals});
  const Profile coarse = profile_of(program, {.timeline_intervals = 10});
  EXPECT_EQ(fine.timeline_resolution, 0);
  EXPECT_EQ(coarse.active_cycles, fine.active_cycles);
  EXPECT_LE(coarse.timeline.size(), 10 + kUnitCount * (program.commands.size() + 1));
  EXPECT_GT(fine.timeline.size(), 2 * coarse.timeline.size());

  std::array<std::uint64_t, kUnitCount> ends = {};
  std::array<std::uint64_t, kUnitCount> busy = {};
  for (const BusyInterval& interval : fine.timeline) {
    const auto unit = static_cast<std::size_t>(interval.unit);
    EXPECT_GE(interval.start, std::exchange(ends[unit], interval.end));
    busy[unit] += interval.end - interval.start;
  }
  EXPECT_EQ(busy, fine.busy_cycles);
  EXPECT_THAT(busy, ::testing::Each(::testing::Gt(0)));
}

TEST(TimedDevice, FaultsAsFastModeDoes) {
  TestProgram overrun = busy_program("u55-128");
  overrun.add_copy(0, kTestRegionBytes - 16, 32);
  TestProgram bad_weights = busy_program("u55-128");
  std::get<KernelOperation>(bad_weights.commands[3]).weights[0].offset = 0;
  const TestProgram good = busy_program("u55-128");
  const std::vector<std::tuple<const TestProgram*, std::uint32_t, std::uint32_t>> cases = {
      {&overrun, reg::LOCK, 0},  {&bad_weights, reg::LOCK, 0}, {&good, reg::QBASE, 16},
      {&good, reg::BASEP(1), 0}, {&good, reg::BASEP(0), 4},    {&good, reg::QSIZE, 400},
      {&good, reg::QSIZE, 0},    {&good, reg::REGIONCFG, 15}};
  for (const auto& [program, offset, value] : cases) {
    LoadedProgram fast(make_fast_device(program->config), *program);
    LoadedProgram slow = timed(*program);
    fast.write(offset, value);
    slow.write(offset, value);
    EXPECT_NE(fast.run().fault(), "");
    EXPECT_EQ(slow.run().fault(), fast.fault());
    EXPECT_EQ(slow.read(reg::STATUS), fast.read(reg::STATUS));
    EXPECT_EQ(slow.read(reg::QREAD), fast.read(reg::QREAD));
    EXPECT_TRUE(slow.arena() == fast.arena());
  }
}

TEST(TimedDevice, KeepsToTheCycleLimitAndRecovers) {
  const TestProgram program = busy_program("u55-128");
  const Profile profile = profile_of(program);
  LoadedProgram loaded = timed(program);
  for (const std::uint64_t limit : {std::uint64_t{0}, std::uint64_t{999}, profile.active_cycles / 2,
                                    profile.active_cycles - 1}) {
    EXPECT_THAT(loaded.run(limit).fault(), HasSubstr("more than the limit"));
    EXPECT_LE(loaded.device().profile()->active_cycles, limit);
  }
  EXPECT_EQ(loaded.run(profile.active_cycles).fault(), "");
  EXPECT_TRUE(*loaded.device().profile() == profile);
  EXPECT_TRUE(loaded.arena() == arena_in_fast_mode(program));
}

TEST(TimedDevice, RefusesEndlessWorkAtOnce) {
  TestProgram program;
  FeatureMap huge = tensor(0, {kMaxExtent, kMaxExtent, 1024});
  huge.stride_x = huge.stride_y = huge.stride_c = 0;
  program.add_sum(huge, huge, huge);
  LoadedProgram loaded = timed(program);
  EXPECT_THAT(loaded.run().fault(), HasSubstr("more than the limit"));
  EXPECT_LT(loaded.device().profile()->active_cycles, 10'000);
}

struct CommandLog : DeviceObserver {
  void on_stream_start(const StreamSetup& /*setup*/) override { text += "start "; }
  void on_issue(const Command& command) override {
    text += std::string(kind_name(command)) + " ";
    if (on_each) on_each();
  }
  void on_complete(const Command& command) override {
    text += "/" + std::string(kind_name(command)) + " ";
  }
  void on_stream_end(const Fault* fault) override { text += fault == nullptr ? "end" : "fault"; }

  std::string text;
  std::function<void()> on_each;
};

TestProgram two_copies_around(Signal::Kind kind) {
  TestProgram program;
  program.add_copy(0, 0, 1024);
  program.add_wait(Wait::Queue::Dma);
  program.commands.emplace_back(Signal{0, kind, 1});
  program.add_copy(0, 1024, 1024);
  return program;
}

TEST(TimedDevice, HoldsStillAtAnIrqCommand) {
  const TestProgram program = two_copies_around(Signal::Kind::Irq);
  LoadedProgram loaded = timed(program);
  CommandLog log;
  loaded.device().add_observer(log);
  loaded.run();
  EXPECT_EQ(log.text, "start dma /dma dma-wait irq ");
  EXPECT_TRUE(loaded.read(reg::STATUS) & reg::status::kRunning);
  loaded.run();
  EXPECT_EQ(log.text, "start dma /dma dma-wait irq dma /dma stop end");
  loaded.device().remove_observer(log);
  EXPECT_FALSE(loaded.read(reg::STATUS) & reg::status::kRunning);
}

TEST(TimedDevice, ResumesBehindAStop) {
  const TestProgram program = two_copies_around(Signal::Kind::Stop);
  LoadedProgram loaded = timed(program);
  LoadedProgram fast(make_fast_device(program.config), program);
  for (int part = 0; part < 2; ++part) {
    EXPECT_TRUE(loaded.run().arena() == fast.run().arena());
    EXPECT_EQ(loaded.read(reg::QREAD), fast.read(reg::QREAD));
    EXPECT_EQ(loaded.device().profile()->operations.size(), 1);
  }
}

TEST(TimedDevice, StopsWhenInterrupted) {
  LoadedProgram loaded = timed(two_copies_around(Signal::Kind::PmuMask));
  CommandLog log;
  log.on_each = [&] { loaded.device().interrupt(); };
  loaded.device().add_observer(log);
  EXPECT_THAT(loaded.run().fault(), HasSubstr("interrupted"));
  loaded.device().remove_observer(log);
  EXPECT_EQ(log.text, "start dma /dma fault");
  EXPECT_EQ(loaded.run().fault(), "");
}

TEST(TimedDevice, AStageMayEndTheStream) {
  struct Failing : Stages {
    void finish(const Kernel& kernel, Block& block) override {
      if (std::exchange(armed, false)) throw std::runtime_error("no good");
      kernel.finish(block);
    }
    bool armed = true;
  };
  const TestProgram program = busy_program("u55-64");
  LoadedProgram loaded = timed(program, {.stages = std::make_shared<Failing>()});
  EXPECT_THROW(loaded.run(), std::runtime_error);
  EXPECT_THAT(loaded.fault(), HasSubstr("conv: no good"));
  EXPECT_TRUE(loaded.run().arena() == arena_in_fast_mode(program));
}

void count_events(LoadedProgram& loaded, const std::array<reg::PmuEvent, 4>& events) {
  for (int i = 0; i < 4; ++i)
    loaded.write(reg::PMEVTYPER(i), static_cast<std::uint32_t>(events[i]));
  loaded.write(reg::PMCNTENSET, reg::kPmuCycleCounter | 15);
  loaded.write(reg::PMCR, reg::pmcr::kEnable);
}

TEST(Pmu, AgreesWithTheProfileAndAddsUpStreams) {
  using enum reg::PmuEvent;
  LoadedProgram loaded = timed(busy_program("u55-128"));
  count_events(loaded, {NpuActive, Axi1ReadBeats, Axi0WriteBeats, MacStalledByWeights});
  const Profile profile = *loaded.run().run().device().profile();
  std::uint64_t weight_stalls = 0;
  for (const OperationProfile& op : profile.operations) {
    weight_stalls += stalls(op, StallCause::WeightRead) + stalls(op, StallCause::WeightDecode);
  }
  EXPECT_EQ(loaded.read(reg::PMCCNTR), 2 * profile.active_cycles);
  EXPECT_EQ(loaded.read(reg::PMEVCNTR(0)), 2 * profile.active_cycles);
  EXPECT_EQ(loaded.read(reg::PMEVCNTR(1)), 2 * profile.ports[1].read_beats);
  EXPECT_EQ(loaded.read(reg::PMEVCNTR(2)), 2 * profile.ports[0].write_beats);
  EXPECT_EQ(loaded.read(reg::PMEVCNTR(3)), 2 * weight_stalls);

  loaded.write(reg::PMCNTENCLR, 1);
  loaded.write(reg::PMCR, reg::pmcr::kEnable | reg::pmcr::kResetEvents);
  EXPECT_EQ(loaded.run().read(reg::PMEVCNTR(0)), 0);
  EXPECT_EQ(loaded.read(reg::PMEVCNTR(1)), profile.ports[1].read_beats);
  EXPECT_EQ(loaded.read(reg::PMCCNTR), 3 * profile.active_cycles);
}

TEST(Pmu, OverflowsAndInterrupts) {
  using enum reg::PmuEvent;
  LoadedProgram loaded = timed(busy_program("u55-128"));
  count_events(loaded, {NpuActive, None, None, None});
  loaded.write(reg::PMEVCNTR(0), UINT32_MAX);
  loaded.write(reg::PMCCNTR, UINT32_MAX);
  loaded.write(reg::PMINTSET, 1);
  EXPECT_TRUE(loaded.run().read(reg::STATUS) & reg::status::kPmuIrqRaised);
  const std::uint64_t cycles = loaded.run().device().profile()->active_cycles;
  EXPECT_EQ(loaded.read(reg::PMEVCNTR(0)), cycles - 1);
  EXPECT_EQ(loaded.read(reg::PMCCNTR_HI), 1);
  EXPECT_EQ(loaded.read(reg::PMOVSSET), 1);
  loaded.write(reg::PMOVSCLR, 1);
  EXPECT_EQ(loaded.read(reg::PMOVSSET), 0);
}

TEST(Pmu, TheStreamMaySwitchItOn) {
  using enum reg::PmuEvent;
  LoadedProgram loaded = timed(two_copies_around(Signal::Kind::PmuMask));
  count_events(loaded, {Axi0WriteBeats, None, None, None});
  loaded.write(reg::PMCR, reg::pmcr::kMaskEnable);
  EXPECT_EQ(loaded.run().read(reg::PMEVCNTR(0)), 1024 / 8);
}

TEST(Pmu, HoldsItsValuesInFastMode) {
  using enum reg::PmuEvent;
  const TestProgram program = busy_program("u55-128");
  LoadedProgram loaded(make_fast_device(program.config), program);
  count_events(loaded, {NpuActive, None, None, None});
  loaded.write(reg::PMEVCNTR(0), 7);
  EXPECT_EQ(loaded.run().read(reg::PMEVCNTR(0)), 7);
  EXPECT_EQ(loaded.read(reg::PMCR), 0x2001);
  EXPECT_EQ(loaded.read(reg::PMCNTENCLR), 0x8000000F);
}

}  // namespace npusim::sim::testing::timed_device_test
