// The timed device's other bus, its waves, and designs.
#include <gmock/gmock.h>
#include <npusim/sim/timed_device.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <string>

#include "sim/u55/test_streams.h"

namespace npusim::sim::testing::exploration_test {

using ::testing::HasSubstr;

Profile exact_profile(const TestProgram& program, const TimedOptions& options,
                      const std::string& system = "") {
  LoadedProgram loaded(
      make_timed_device(program.config, System::load(system, program.config), options), program);
  EXPECT_EQ(loaded.run().fault(), "");
  EXPECT_TRUE(loaded.arena() == arena_in_fast_mode(program));
  return *loaded.device().profile();
}

TEST(TlmBus, IsExactAndCloseToTheFormula) {
  for (const char* npu : {"u55-32", "u55-256", "u65-512"}) {
    const TestProgram program = busy_program(npu);
    const Profile formula = exact_profile(program, {});
    const Profile tlm = exact_profile(program, {.bus = Bus::Tlm});
    EXPECT_EQ(tlm.ports, formula.ports) << npu;
    EXPECT_NEAR(tlm.active_cycles, formula.active_cycles, 0.08 * formula.active_cycles) << npu;
  }
}

TEST(TlmBus, RecoversFromALimitAndRunsInSteps) {
  TestProgram program;
  program.add_copy(0, 0, 0x1000);
  program.add_wait(Wait::Queue::Dma);
  program.add_filter(OpKind::Conv, tensor(0, {8, 8, 16}), tensor(0x4000, {8, 8, 16}), 3);
  const Profile whole = exact_profile(program, {.bus = Bus::Tlm});
  LoadedProgram loaded(
      make_timed_device(program.config, System::default_for(program.config), {.bus = Bus::Tlm}),
      program);
  EXPECT_THAT(loaded.run(2000).fault(), HasSubstr("more than the limit"));
  loaded.write(reg::CMD, reg::cmd::kRun | reg::cmd::kClearIrq);
  while (!loaded.device().run_for(333)) {
  }
  EXPECT_EQ(loaded.device().profile()->active_cycles, whole.active_cycles);
  EXPECT_TRUE(loaded.arena() == arena_in_fast_mode(program));
}

// For each signal, by "scope.name", the picoseconds in which it was not 0.
std::map<std::string, std::uint64_t> times_not_zero(const std::filesystem::path& path) {
  std::ifstream file(path);
  std::map<std::string, std::string> names;
  std::map<std::string, std::uint64_t> since;
  std::map<std::string, std::uint64_t> totals;
  std::string scope;
  std::uint64_t now = 0;
  for (std::string line; std::getline(file, line);) {
    std::istringstream words(line);
    std::string first, second, third, code, name;
    words >> first >> second >> third >> code >> name;
    if (first == "$scope") scope = third;
    if (first == "$var") totals[names[code] = scope + "." + name] = 0;
    if (first.starts_with('#')) now = std::stoull(first.substr(1));
    if (first.empty()) continue;
    const bool vector = first[0] == 'b';
    const auto signal = names.find(vector ? second : first.substr(1));
    if (signal == names.end()) continue;
    if (const auto was = since.extract(signal->first)) totals[signal->second] += now - was.mapped();
    if (vector ? first.find('1') != std::string::npos : first[0] == '1') since[signal->first] = now;
  }
  return totals;
}

TEST(Waves, ShowEachUnitAndChangeNoCycle) {
  const auto path = std::filesystem::path(::testing::TempDir()) / "npusim-waves-test.vcd";
  const TestProgram program = busy_program("u55-128");
  for (const Bus bus : {Bus::Formula, Bus::Tlm}) {
    std::filesystem::remove(path);
    const auto waves = std::make_shared<Waves>(path);
    const Profile profile = exact_profile(program, {.bus = bus, .waves = waves});
    EXPECT_THROW(exact_profile(program, {.waves = waves}), Error);
    EXPECT_FALSE(std::filesystem::exists(path));
    waves->close();
    // Without waves, the formula's units run ahead of the kernel; with them, in step.
    EXPECT_TRUE(bus == Bus::Tlm || profile == exact_profile(program, {}));

    auto times = times_not_zero(path);
    for (const char* name :
         {"sequencer.busy", "dma.busy", "weight_decoder.buffer_bytes", "input_fetch.busy",
          "mac_array.command", "output_stage.lookup", "axi0.writing", "axi1.reading"}) {
      EXPECT_GT(times[name], 0U) << name;
    }
    const auto expected =
        static_cast<double>(profile.busy_cycles[static_cast<std::size_t>(Unit::OutputStage)]);
    EXPECT_EQ(times["output_stage.busy"] / 2000, expected);
  }
  std::filesystem::remove(path);
}

TEST(Design, EachKeyActsAndKeepsTheResult) {
  TestProgram program = busy_program("u55-256");
  program.add_filter(OpKind::Conv, tensor(0, {1, 1, 256}), tensor(0x18000, {1, 1, 64}), 1);
  const Profile real = exact_profile(program, {}, "no-adapter");
  EXPECT_TRUE(real.calibrated);
  for (const char* slower :
       {R"({"axi_beat_bytes": 4})", R"({"input_buffers": 1})", R"({"accumulator_buffers": 1})",
        R"({"weight_buffer_bytes": 128})", R"({"mac_rate": 0.1})", R"({"output_rate": 0.1})",
        R"({"decoder_rate": 0.1})"}) {
    const Profile changed =
        exact_profile(program, {.design = Design::from_json(slower)}, "no-adapter");
    EXPECT_GT(changed.active_cycles, real.active_cycles) << slower;
    EXPECT_FALSE(changed.calibrated);
  }
  const Design large = {64, 8, 8, 8, 1 << 16, 4, 4, 4};
  EXPECT_EQ(Design::from_json(large.to_json()), large);
  for (const Bus bus : {Bus::Formula, Bus::Tlm}) {
    EXPECT_LT(exact_profile(program, {.bus = bus, .design = large}, "no-adapter").active_cycles,
              real.active_cycles / 2);
  }
}

TEST(Design, MoreDmasInFlightKeepTheOrderThatAStreamCountsOn) {
  TestProgram program;
  for (int i = 0; i < 8; ++i) program.add_copy(0x100 * i, 0x100 * i, 0x40);
  program.add_copy(0, 0x4000, 0x2000);
  program.commands.emplace_back(DmaOperation{
      .source = {{1}, false, 0x5F00}, .destination = {{1}, false, 0x8000}, .bytes = 0x100});
  program.add_copy(0, 0x9000, 0x10);
  program.add_sum(tensor(0x8000, {4, 4, 16}), tensor(0x8000, {4, 4, 16}),
                  tensor(0xA000, {4, 4, 16}));
  const Profile real = exact_profile(program, {.bus = Bus::Tlm});
  const Profile deep = exact_profile(program, {.bus = Bus::Tlm, .design = {.dmas_in_flight = 8}});
  EXPECT_LT(deep.operations[7].end, real.operations[7].end);
}

TEST(Design, NamesWhatIsWrong) {
  const auto refusal = [](const char* text) {
    try {
      Design::from_json(text);
    } catch (const Error& error) {
      return std::string(error.what());
    }
    return std::string();
  };
  EXPECT_THAT(refusal("[]"), HasSubstr("a JSON object"));
  EXPECT_THAT(refusal(R"({"mac": 2})"), HasSubstr("unknown key 'mac'"));
  EXPECT_THAT(refusal(R"({"axi_beat_bytes": 24})"), HasSubstr("4, 8, 16, 32 or 64"));
  EXPECT_THAT(refusal(R"({"input_buffers": 1.5})"), HasSubstr("input_buffers is 1.5"));
  EXPECT_THAT(refusal(R"({"mac_rate": 0})"), HasSubstr("mac_rate is 0"));
  EXPECT_THAT(refusal(R"({"output_rate": "2"})"), HasSubstr("must be a number"));
  EXPECT_THAT(refusal(R"({"format_version": 2})"), HasSubstr("reads version 1"));
  EXPECT_FALSE(Design::from_json("{}").changes_anything());
  EXPECT_EQ(Design::load("sim/system/testdata/design-v1.json"),
            (Design{.axi_beat_bytes = 16, .output_rate = 2}));
}

TEST(Pmu, CountsOneChannelOnEitherBus) {
  TestProgram program;
  program.add_copy(0, 0, 1024);
  for (const Bus bus : {Bus::Formula, Bus::Tlm}) {
    LoadedProgram loaded(
        make_timed_device(program.config, System::default_for(program.config), {.bus = bus}),
        program);
    loaded.write(reg::PMEVTYPER(0), static_cast<std::uint32_t>(reg::PmuEvent::Axi1ReadBeats));
    loaded.write(reg::PMCAXI_CHAN, 1U << 10 | 4);  // the DMA's reads
    loaded.write(reg::PMCNTENSET, 1);
    loaded.write(reg::PMCR, reg::pmcr::kEnable);
    EXPECT_EQ(loaded.run().read(reg::PMEVCNTR(0)), 128U);
    EXPECT_GT(loaded.device().profile()->ports[1].read_beats, 128U);
  }
}

TEST(Pmu, AnOverflowInterruptsARunningStream) {
  const TestProgram program = busy_program("u55-128");
  LoadedProgram loaded(make_timed_device(program.config), program);
  loaded.write(reg::PMEVTYPER(0), static_cast<std::uint32_t>(reg::PmuEvent::NpuActive));
  loaded.write(reg::PMEVCNTR(0), UINT32_MAX - 5000);
  loaded.write(reg::PMCNTENSET, 1);
  loaded.write(reg::PMINTSET, 1);
  loaded.write(reg::PMCR, reg::pmcr::kEnable);
  EXPECT_EQ(loaded.run().read(reg::STATUS), reg::status::kRunning | reg::status::kPmuIrqRaised);
  EXPECT_LE(loaded.read(reg::PMEVCNTR(0)), 64U);
  EXPECT_TRUE(*loaded.run().device().profile() == exact_profile(program, {}));
}

}  // namespace npusim::sim::testing::exploration_test
