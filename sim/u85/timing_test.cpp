// The U85's own features on the timed device. The golden suite runs Vela's streams on it.
#include <gmock/gmock.h>
#include <npusim/sim/memories.h>
#include <npusim/sim/npu.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "model/core/family.h"
#include "sim/systemc/private_kernel.h"
#include "sim/systemc/test_platform.h"

namespace npusim::sim::testing::u85_test {

using ::testing::HasSubstr;

KernelOperation sum(std::uint64_t a, std::uint64_t b, std::uint64_t result,
                    Shape3 shape = {16, 16, 16}) {
  return {.kind = OpKind::Add,
          .ifm = tensor(a, shape),
          .ifm2 = tensor(b, shape),
          .ofm = tensor(result, shape),
          .ofm_scale = Scale{1, 1},
          .block = {8, 16, 16}};
}

void set_limits(const NpuConfig& config,
                const std::function<void(std::uint32_t, std::uint32_t)>& write) {
  for (const auto& [offset, value] : registers_of(config).layout().driver_settings)
    write(offset, value);
}

// Checks both buses against fast mode and each other, and gives the formula's profile.
Profile exact_profile(const TestProgram& program) {
  std::vector<Profile> profiles;
  for (const Bus bus : {Bus::Formula, Bus::Tlm}) {
    LoadedProgram loaded(
        make_timed_device(program.config, System::default_for(program.config), {.bus = bus}),
        program);
    set_limits(program.config,
               [&](std::uint32_t offset, std::uint32_t value) { loaded.write(offset, value); });
    loaded.write(reg::CMD, reg::cmd::kRun);
    // Each bounded run makes the units bind their operands again.
    while (!loaded.device().run_for(100)) {
    }
    EXPECT_EQ(loaded.fault(), "");
    EXPECT_TRUE(loaded.arena() == arena_in_fast_mode(program));
    profiles.push_back(*loaded.device().profile());
  }
  EXPECT_EQ(profiles[0].ports, profiles[1].ports);
  return profiles[0];
}

TEST(TimedU85, AChainKeepsItsInnerResultOffTheBus) {
  TestProgram apart("u85-256");
  KernelOperation first = sum(0, 0x1000, 0x2000);
  KernelOperation second = sum(0x2000, 0x3000, 0x4000);
  apart.commands = {first, second};
  first.ofm.storage = second.ifm.storage = MapStorage::Chain;
  first.ofm.region.index = second.ifm.region.index = 0;
  TestProgram chained("u85-256");
  chained.commands = {first, Wait{}, second, first, second};
  const Profile two = exact_profile(apart);
  const Profile profile = exact_profile(chained);
  EXPECT_EQ(two.ports[0].write_beats, 512U);
  EXPECT_EQ(profile.ports[0].write_beats, 2 * 256U);
  EXPECT_EQ(profile.ports[0].read_beats, 2 * 3 * 256U);
  ASSERT_EQ(profile.operations.size(), 4U);
  EXPECT_EQ(profile.operations[0].end, profile.operations[1].end);
  EXPECT_EQ(profile.operations[0].cycles + profile.operations[2].cycles, profile.active_cycles);
}

TEST(TimedU85, AnIndexedDmaReadsItsIndicesFirst) {
  TestProgram program("u85-512");
  const std::array<std::uint32_t, 4> indices = {9, 0, 9, 4};
  std::memcpy(&program.arena[0x1000], indices.data(), sizeof indices);
  program.commands = {DmaOperation{
      .source = {.region = {1}, .dimensions = 2, .strides = DmaStrides{32}, .indexed = true},
      .destination = {.region = {1}, .offset = 0x2000, .dimensions = 2},
      .bytes = 32,
      .rows = 4,
      .index = DmaIndex{{1}, 0x1000, 9}}};
  EXPECT_EQ(exact_profile(program).operations[0].ports[0].read_beats, 1 + 8U);
}

TEST(TimedU85, ALoopFetchesItsCommandsAgain) {
  const auto loop = [](int turns) {
    TestProgram program("u85-128");
    program.arena[0] = 0;
    KernelOperation count = sum(0, 0, 0, {1, 1, 1});
    count.ofm_scale = Scale{};
    count.ifm2_scalar = 1;
    KernelOperation test = count;
    test.kind = OpKind::NotEqual;
    test.ofm = tensor(0x100, {1, 1, 1});
    test.ifm2_scalar = turns;
    program.commands = {count, test, Signal{.kind = Signal::Kind::Branch, .conditional = true}};
    return exact_profile(program);
  };
  const Profile twice = loop(2);
  const Profile often = loop(6);
  EXPECT_EQ(often.operations.size(), 12U);
  EXPECT_EQ(often.ports[1].read_beats, 3 * twice.ports[1].read_beats);
  EXPECT_GT(often.active_cycles, 2 * twice.active_cycles);
}

TEST(TimedU85, VelasSystemsUseAsManyPortsAsTheySay) {
  const char* const ini =
      "[System_Config.A]\ncore_clock=1e9\naxi1_port=Dram\nSram_ports_used=2\nSram_max_reads=8\n";
  const auto sram_of = [&](const char* npu) {
    return System::from_vela_ini(ini, "", NpuConfig::from_name(npu)).ports[0];
  };
  EXPECT_EQ(sram_of("u85-512").max_reads, 8);
  EXPECT_EQ(sram_of("u85-512").bandwidth_cap, sram_of("u85-512").pulse_on);
  EXPECT_EQ(sram_of("u85-2048").max_reads, 4);
  EXPECT_EQ(2 * sram_of("u85-2048").bandwidth_cap, sram_of("u85-2048").pulse_on);
  EXPECT_THAT([] { System::load("Ethos_U85_SYS_DRAM_High", NpuConfig::from_name("u85-256")); },
              ::testing::ThrowsMessage<Error>(HasSubstr("has 2 ports")));

  const System preset = System::default_for(NpuConfig::from_name("u85-1024"));
  std::string json = preset.to_json();
  json.replace(json.find("axi0"), 4, "sram").replace(json.find("axi1"), 4, "ext");
  EXPECT_EQ(System::from_json(json), preset);
}

TEST(NpuModuleU85, SpreadsItsBurstsOverATargetForEachPort) {
  TestProgram program("u85-512");
  program.add_copy(0, 0, 0x1000);
  program.commands.insert(program.commands.end(), {Wait{}, sum(0, 0x1000, 0x2000)});
  const PrivateKernel kernel;
  const PrivateKernel::Scope scope(kernel);
  Npu64 npu("npu", program.config, System::default_for(program.config),
            {.timed = {.bus = Bus::Tlm}});
  Ram<64> sram("sram", kSramBase, kTestRegionBytes);
  TestMemory flash("flash", kFlashBase, flash_image(program));
  Arbiter<64> arbiter("arbiter", 2, sc_core::sc_time(1, sc_core::SC_NS), 16);
  TestHost host("host");
  std::deque<ProtocolChecker> ports;
  for (int i = 0; i < 2; ++i) {
    npu.axi0.bind(ports.emplace_back(sc_core::sc_gen_unique_name("port")).input);
    ports.back().output.bind(arbiter.inputs[i]);
  }
  arbiter.output.bind(sram.socket);
  npu.axi1.bind(flash.socket);
  npu.irq.bind(host.irq);
  host.socket.bind(npu.registers);
  std::ranges::copy(program.arena, sram.bytes().begin());
  sc_core::sc_start(sc_core::SC_ZERO_TIME);
  host.set_up(program);
  set_limits(program.config,
             [&](std::uint32_t offset, std::uint32_t value) { host.write(offset, value); });
  host.run();
  EXPECT_TRUE(std::ranges::equal(sram.bytes(), arena_in_fast_mode(program)));
  EXPECT_GT(ports[0].beats[0], 0U);
  EXPECT_EQ(ports[0].beats, ports[1].beats);
  for (const ProtocolChecker& port : ports) EXPECT_THAT(port.breaches, ::testing::IsEmpty());
}

}  // namespace npusim::sim::testing::u85_test
