// What a host that keeps its own time and memory needs from a Device.
#include <gmock/gmock.h>
#include <npusim/sim/timed_device.h>

#include <cstring>

#include "sim/u55/test_streams.h"

namespace npusim::sim::testing::hosting_test {

LoadedProgram on_timed_device(const TestProgram& program) {
  return {make_timed_device(program.config), program};
}

// Returns the cycles up to the IRQ.
std::uint64_t run_in_steps(Device& device, std::uint64_t step) {
  for (std::uint64_t cycles = 0;; cycles += step) {
    if (const auto last = device.run_for(step)) return cycles + *last;
  }
}

TEST(Hosting, BoundedRunsGiveTheBytesAndProfileOfOneRun) {
  const TestProgram program = busy_program("u55-128");
  LoadedProgram whole = on_timed_device(program);
  const Profile expected = *whole.run().device().profile();
  for (const std::uint64_t step : {std::uint64_t{97}, expected.active_cycles, kDefaultCycleLimit}) {
    LoadedProgram loaded = on_timed_device(program);
    EXPECT_FALSE(loaded.device().run_for(12345));
    loaded.write(reg::CMD, reg::cmd::kRun);
    EXPECT_EQ(run_in_steps(loaded.device(), step), expected.active_cycles);
    EXPECT_TRUE(loaded.device().irq());
    EXPECT_TRUE(*loaded.device().profile() == expected);
    EXPECT_TRUE(loaded.arena() == whole.arena());
  }
}

TEST(Hosting, WritesLandAtTheirTime) {
  TestProgram program;
  program.add_copy(0, 0, 0x4000);
  LoadedProgram loaded = on_timed_device(program);
  loaded.write(reg::CMD, reg::cmd::kRun);
  EXPECT_FALSE(loaded.device().run_for(8000));
  EXPECT_EQ(loaded.read(reg::STATUS), reg::status::kRunning);
  const TestBytes early = loaded.arena();
  EXPECT_TRUE(std::equal(&early[0], &early[16], &program.constants[0]));
  EXPECT_TRUE(std::equal(&early[0x3FF0], &early[0x4000], &program.arena[0x3FF0]));
  EXPECT_TRUE(loaded.device().run_until_irq());
  EXPECT_TRUE(loaded.arena() == arena_in_fast_mode(program));
}

TEST(Hosting, TimeWithoutAStreamIsIdle) {
  TestProgram program;
  program.add_copy(0, 0, 256);
  LoadedProgram loaded = on_timed_device(program);
  loaded.write(reg::PMEVTYPER(0), static_cast<std::uint32_t>(reg::PmuEvent::NpuIdle));
  loaded.write(reg::PMCNTENSET, reg::kPmuCycleCounter | 1);
  loaded.write(reg::PMCR, reg::pmcr::kEnable);
  EXPECT_FALSE(loaded.device().run_for(300));
  loaded.write(reg::CMD, reg::cmd::kRun);
  const std::uint64_t active = run_in_steps(loaded.device(), 50);
  EXPECT_FALSE(loaded.device().run_for(42));
  EXPECT_EQ(loaded.read(reg::PMEVCNTR(0)), 342U);
  EXPECT_EQ(loaded.read(reg::PMCCNTR), active + 342);
  EXPECT_THROW(loaded.device().run_for(UINT64_MAX), Error);
}

TEST(Hosting, AResetInMidStreamLetsTheNextStreamStartAtOnce) {
  const TestProgram program = busy_program("u55-128");
  const std::uint64_t expected = on_timed_device(program).run().device().profile()->active_cycles;
  LoadedProgram loaded = on_timed_device(program);
  const std::uint64_t stream = loaded.read(reg::QBASE);
  const std::array<std::uint64_t, 2> bases = {loaded.read(reg::BASEP(0)),
                                              loaded.read(reg::BASEP(1))};
  loaded.write(reg::CMD, reg::cmd::kRun);
  EXPECT_FALSE(loaded.device().run_for(expected / 2));
  set_up_stream(program.config, stream, program.words().size(), bases,
                [&](std::uint32_t offset, std::uint32_t value) { loaded.write(offset, value); });
  loaded.write(reg::CMD, reg::cmd::kRun);
  EXPECT_EQ(run_in_steps(loaded.device(), 1000), expected);
}

TEST(Hosting, FastStreamsTakeNoTime) {
  const TestProgram program = busy_program("u55-128");
  LoadedProgram loaded(make_fast_device(program.config), program);
  EXPECT_FALSE(loaded.device().run_for(10));
  loaded.write(reg::CMD, reg::cmd::kRun);
  EXPECT_THAT(loaded.device().run_for(10), ::testing::Optional(0U));
  EXPECT_TRUE(loaded.arena() == arena_in_fast_mode(program));
  EXPECT_THROW(set_system(loaded.device(), System::default_for(program.config)), Error);
}

TEST(Hosting, TheSystemChangesBetweenStreams) {
  const TestProgram program = busy_program("u55-128");
  const System other = System::preset("no-adapter", program.config);
  LoadedProgram expected(make_timed_device(program.config, other), program);
  LoadedProgram loaded = on_timed_device(program);
  const Profile first = *loaded.run().device().profile();
  EXPECT_THROW(set_system(loaded.device(), System{"", 0}), Error);
  set_system(loaded.device(), other);
  EXPECT_TRUE(*loaded.run().device().profile() == *expected.run().device().profile());
  EXPECT_LT(loaded.device().profile()->active_cycles, first.active_cycles);
}

TEST(Hosting, BorrowedBytesAreSharedBetweenAddressZeroAndAnAlias) {
  constexpr std::uint64_t kAlias = 0x1000'0000;
  TestProgram program;
  program.add_copy(0, 0x100, 0x100);
  const std::vector<std::uint32_t> words = program.words();
  for (const bool timed : {false, true}) {
    TestBytes bytes = noise(0x1000, 3);
    std::memcpy(&bytes[0x800], words.data(), 4 * words.size());
    const auto device =
        timed ? make_timed_device(program.config) : make_fast_device(program.config);
    Memory& memory = device->memory();
    memory.set_limit(0);
    memory.map_borrowed("ram", 0, bytes);
    memory.map_borrowed("secure ram", kAlias, bytes);
    EXPECT_THROW(memory.map_borrowed("overlap", 0xFFF, bytes), Error);
    EXPECT_THROW(memory.map_borrowed("too high", 0xFFFF'FF00, bytes), Error);
    set_up_stream(
        program.config, 0x800, words.size(), {0, kAlias},
        [&](std::uint32_t offset, std::uint32_t value) { device->write32(offset, value); });
    device->write32(reg::CMD, reg::cmd::kRun);
    device->run_until_irq();
    EXPECT_FALSE(device->fault());
    memory.unmap(0);
    EXPECT_EQ(memory.mapped_bytes(), 0U);
    EXPECT_TRUE(std::equal(&bytes[0], &bytes[0x100], &bytes[0x100]));
  }
}

}  // namespace npusim::sim::testing::hosting_test
