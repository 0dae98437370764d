// What users are told about a unit that is wrong, and the files that they get.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <map>
#include <sstream>

#include "model/u55/scale_record.h"
#include "sim/rtl/cosimulation.h"
#include "sim/rtl/test_support.h"

namespace npusim::sim::rtl_test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;

// A built-in unit whose ports a test may change in each cycle.
class Tampered {
 public:
  Tampered(const std::string& unit, int size)
      : original_(cosim::built_in_plugin(unit)->modules[size]),
        module_(original_),
        ports_(module_.ports, module_.ports + module_.port_count),
        plugin_{rtl_abi::kVersion, 1, cosim::built_in_plugin(unit)->unit, &module_} {
    active = this;
    module_.ports = ports_.data();
    module_.tick = [](void* instance, const std::uint32_t* inputs, std::uint32_t* outputs,
                      std::uint64_t time) {
      active->inputs_.assign(inputs, inputs + active->module_.input_words);
      active->outputs_ = outputs;
      active->before();
      const char* failure = active->original_.tick(instance, active->inputs_.data(), outputs, time);
      active->after();
      return failure;
    };
  }

  rtl_abi::Port& port(std::string_view name) {
    return *std::ranges::find(ports_, name, &rtl_abi::Port::name);
  }
  std::uint32_t& operator[](std::string_view name) {
    return (port(name).is_output != 0 ? outputs_ : inputs_.data())[port(name).word];
  }
  std::vector<cosim::UnitSource> sources() const { return {{"tampered.so", &plugin_}}; }

  std::function<void()> before = [] {};
  std::function<void()> after = [] {};

 private:
  static inline Tampered* active = nullptr;
  rtl_abi::Module original_;
  rtl_abi::Module module_;
  std::vector<rtl_abi::Port> ports_;
  rtl_abi::Plugin plugin_;
  std::vector<std::uint32_t> inputs_;
  std::uint32_t* outputs_ = nullptr;
};

// The values that each signal takes, by its whole name and time.
using Signals = std::map<std::string, std::map<std::uint64_t, std::string>>;

Signals read_vcd(const std::string& path) {
  std::istringstream text(text_of(path));
  std::multimap<std::string, std::string> names;
  std::string scope, word, code, name;
  while (text >> word && word != "$enddefinitions") {
    if (word == "$scope" && text >> word >> name) scope += name + "/";
    if (word == "$upscope") scope.erase(scope.rfind('/', scope.size() - 2) + 1);
    if (word == "$var" && text >> word >> word >> code >> name) names.emplace(code, scope + name);
  }
  Signals signals;
  std::uint64_t time = 0;
  for (text >> word; text >> word;) {
    if (word[0] == '#') {
      EXPECT_GE(std::stoull(word.substr(1)), time);
      time = std::stoull(word.substr(1));
      continue;
    }
    code = word.substr(1);
    const std::string value = word[0] == 'b' ? code : word.substr(0, 1);
    if (word[0] == 'b') text >> code;
    EXPECT_TRUE(names.contains(code)) << code;
    for (auto [named, end] = names.equal_range(code); named != end; ++named) {
      signals[named->second][time] = value;
    }
  }
  return signals;
}

std::uint64_t value_at(const Signals& signals, const std::string& name, std::uint64_t time) {
  return std::stoull(std::prev(signals.at(name).upper_bound(time))->second, nullptr, 2);
}

class RtlScoreboard : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!Rtl::has_built_in_units()) GTEST_SKIP() << "built without Verilator";
    for (int i = 0; i < 4096; ++i) bench_.bytes()[i] = i == 3000 ? 77 : i % 50;
  }

  // Copies the bytes that SetUp() wrote; the only 77 is at y=5 x=13 c=24.
  KernelOperation copy() const {
    return bench_.operation(OpKind::AveragePool, DataType::Int8, DataType::Int8, {8, 16, 32});
  }
  std::shared_ptr<Stages> stages_of(const Tampered& unit) {
    cosimulation_ = std::make_shared<Cosimulation>(options_, unit.sources());
    return cosimulation_->stages(config_);
  }
  template <typename Operation>
  RtlMismatch mismatch_of(const Tampered& unit, const Operation& op) {
    try {
      bench_.run(*stages_of(unit), op);
      ADD_FAILURE() << "the stream went on";
    } catch (const DeviceFault& stop) {
      EXPECT_EQ(stop.fault().kind, FaultKind::RtlMismatch);
      EXPECT_EQ(stop.fault().cause, cosimulation_->report().mismatch.value().message());
    }
    RtlMismatch mismatch = cosimulation_->report().mismatch.value_or(RtlMismatch{});
    cosimulation_.reset();
    return mismatch;
  }

  NpuConfig config_ = NpuConfig::from_name("u55-64");
  ScratchFolder folder_;
  RtlOptions options_ = {.units = "mac,output,dma", .mismatch_waves = folder_ / "mismatch.vcd"};
  Workbench bench_{config_, 1};
  std::shared_ptr<Cosimulation> cosimulation_;
};

TEST_F(RtlScoreboard, AWrongValueIsNamedAndShownInAWaveform) {
  Tampered unit("output", 0);
  unit.after = [&] { unit["out_value"] += unit["out_value"] == 77 ? 1 : 0; };
  const RtlMismatch mismatch = mismatch_of(unit, copy());
  EXPECT_THAT(mismatch.message(),
              AllOf(HasSubstr("RTL output unit"), HasSubstr("average-pool at stream offset 0x40"),
                    HasSubstr("y=5 x=13 c=24"), HasSubstr("acc=77 bias=0 multiplier=1 shift=0"),
                    HasSubstr("model:  77"), HasSubstr("RTL:    78"), HasSubstr("mismatch.vcd")));

  // Far enough to be replayed from a later checkpoint, with signals from inside the module.
  ASSERT_GT(mismatch.cycle, 3000);
  const Signals signals = read_vcd(mismatch.waveform);
  EXPECT_EQ(value_at(signals, "output_1/out_value", 10 * mismatch.cycle), 77);
  EXPECT_EQ(value_at(signals, "output_1/out_ready", 10 * mismatch.cycle), 1);
  EXPECT_TRUE(signals.contains("output_1/npusim_output/occupied"));
  const auto& clock = signals.at("output_1/clk");
  EXPECT_EQ(clock.begin()->first, 10 * (mismatch.cycle - 255));
  EXPECT_EQ(clock.rbegin()->first, 10 * (mismatch.cycle + 16) + 5);
}

TEST_F(RtlScoreboard, TheResultsOfEachUnitAreTheOnesInMemory) {
  options_.stop_at_mismatch = false;
  struct Case {
    const char* unit;
    const char* port;
  };
  for (const Case& wrong : {Case{"mac", "out_acc"}, {"output", "out_value"}, {"dma", "w_data"}}) {
    Tampered unit(wrong.unit, 0);
    unit.after = [&] { unit[wrong.port] ^= (unit[wrong.port] & 255) == 77 ? 2 : 0; };
    if (wrong.unit == std::string("dma")) {
      bench_.run(*stages_of(unit), bench_.copy(0, Workbench::kOfm, 4096));
    } else {
      bench_.run(*stages_of(unit), copy());
    }
    EXPECT_EQ(std::exchange(bench_.bytes()[Workbench::kOfm + 3000], 0), 79) << wrong.unit;
    EXPECT_EQ(cosimulation_->report().mismatch.value().unit, wrong.unit);
    cosimulation_.reset();
  }
}

TEST_F(RtlScoreboard, AWrongSumShowsItsProducts) {
  Tampered unit("mac", 1);
  unit.after = [&] { unit["out_acc"] += unit["out_acc"] == 77 ? 5 : 0; };
  const RtlMismatch mismatch = mismatch_of(unit, copy());
  EXPECT_EQ(mismatch.coordinate, "y=5 x=13 c=24");
  EXPECT_THAT(mismatch.inputs, HasSubstr("77*1"));
  EXPECT_EQ(mismatch.actual, "82");
}

TEST_F(RtlScoreboard, AStrayWriteStopsEvenARunThatKeepsGoing) {
  options_.stop_at_mismatch = false;
  Tampered unit("dma", 0);
  unit.after = [&] { unit["w_address"] += unit["w_address"] == 0x7010 ? 8 : 0; };
  const RtlMismatch mismatch = mismatch_of(unit, bench_.copy(0, Workbench::kOfm, 64));
  EXPECT_EQ(mismatch.coordinate, "plane=0 row=0 byte=16");
  EXPECT_THAT(mismatch.expected, HasSubstr("address=0xa600007010"));
  EXPECT_THAT(mismatch.actual, HasSubstr("address=0xa600007018"));
}

TEST_F(RtlScoreboard, EachBreachOfTheProtocolIsNamed) {
  Tampered unit("output", 0);
  unit.after = [&] { unit["out_valid"] = 0; };
  EXPECT_THAT(mismatch_of(unit, copy()).actual, HasSubstr("no transfer on any channel"));

  bool stalled = false;
  const auto after_a_stall = [&](const char* port) {
    stalled = false;
    unit.after = [&, port] {
      if (stalled) unit[port] ^= 1;
      stalled = unit["rst_n"] != 0 && unit["out_valid"] != 0 && unit["out_ready"] == 0;
    };
    return mismatch_of(unit, copy()).actual;
  };
  EXPECT_EQ(after_a_stall("out_valid"), "out_valid fell before out_ready");
  EXPECT_EQ(after_a_stall("out_value"), "out_value changed before out_ready");

  Tampered dma("dma", 0);
  dma.after = [&] { dma["w_valid"] = 1; };
  EXPECT_THAT(mismatch_of(dma, bench_.copy(0, 64, 64)).actual, HasSubstr("no input called for"));
}

TEST_F(RtlScoreboard, AFailedAssertionIsAMismatchAndNoCrash) {
  Tampered unit("output", 0);
  std::uint32_t cycle = 0;
  unit.before = [&] { unit["in_signed"] = ++cycle % 2; };
  EXPECT_THAT(mismatch_of(unit, copy()).actual,
              AllOf(StartsWith("npusim_handshake.sv:"), HasSubstr("in_check"),
                    HasSubstr("the payload changed before ready")));
}

TEST_F(RtlScoreboard, TheNextStreamStartsFromReset) {
  Tampered unit("output", 0);
  unit.after = [&] { unit["out_value"] += unit["out_value"] == 77 ? 1 : 0; };
  const std::shared_ptr<Stages> stages = stages_of(unit);
  EXPECT_THROW(bench_.run(*stages, copy()), DeviceFault);
  bench_.bytes()[3000] = 5;
  bench_.run(*stages, copy());
  EXPECT_EQ(bench_.bytes()[Workbench::kOfm + 3000], 5);
  EXPECT_EQ(cosimulation_->report().mismatch.value().expected, "77");
  cosimulation_.reset();
}

TEST_F(RtlScoreboard, AWaveformThatCannotBeWrittenDoesNotHideTheMismatch) {
  options_.mismatch_waves = folder_.path();
  Tampered unit("output", 0);
  unit.after = [&] { unit["out_value"] ^= 1; };
  EXPECT_THAT(
      mismatch_of(unit, copy()).message(),
      AllOf(HasSubstr("y=0 x=0 c=0"), HasSubstr("no waveform: "), HasSubstr("cannot write")));
}

TEST_F(RtlScoreboard, AModuleWithOtherPortsIsRefused) {
  const auto refusal = [&](const std::function<void(Tampered&)>& change) -> std::string {
    Tampered unit("output", 0);
    change(unit);
    try {
      stages_of(unit);
    } catch (const Error& error) {
      return error.what();
    }
    return "accepted";
  };
  EXPECT_EQ(refusal([](Tampered& unit) { unit.port("in_bias").bits = 32; }),
            "tampered.so cannot be the output unit: in_bias has 32 bits instead of 40");
  EXPECT_THAT(refusal([](Tampered& unit) { unit.port("rst_n").name = "reset"; }),
              HasSubstr("no input rst_n"));
  EXPECT_THAT(refusal([](Tampered& unit) { unit.port("in_acc").bits = 40; }),
              HasSubstr("no multiple of 64"));
}

TEST_F(RtlScoreboard, BackPressureFollowsItsSeedAndShare) {
  const auto cycles = [&](std::uint64_t seed, int percent) {
    Rtl rtl({.units = "output", .seed = seed, .stall_percent = percent});
    bench_.run(*rtl.stages(config_), copy());
    return rtl.report().units[0].cycles;
  };
  EXPECT_EQ(cycles(1, 10), cycles(1, 10));
  EXPECT_NE(cycles(1, 10), cycles(2, 10));
  EXPECT_EQ(cycles(1, 0), cycles(2, 0));
  EXPECT_GT(cycles(1, 10), cycles(1, 0) * 11 / 10);
  EXPECT_GT(cycles(1, 90), cycles(1, 0) * 8);
}

TEST_F(RtlScoreboard, WavesHoldEveryCycleOfEveryUnit) {
  options_.waves = folder_ / "all.vcd";
  Rtl rtl(options_);
  const std::shared_ptr<Stages> stages = rtl.stages(config_);
  bench_.run(*stages,
             bench_.operation(OpKind::AveragePool, DataType::Int8, DataType::Int8, {2, 5, 9}));
  bench_.run(*stages, bench_.copy(0, Workbench::kOfm, 256));
  EXPECT_FALSE(std::filesystem::exists(options_.waves));
  rtl.close();

  const Signals signals = read_vcd(options_.waves);
  const RtlReport report = rtl.report();
  EXPECT_EQ(signals.at("mac_1x8/clk").size(), 2 * report.units[0].cycles);
  EXPECT_EQ(signals.at("output_1/clk").size(), 2 * report.units[1].cycles);
  EXPECT_EQ(signals.at("dma_8/clk").size(), 2 * report.units[2].cycles);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder_.path()), {}), 1);
}

// Another simulator plays the same files, in scripts/other_tools.py.
TEST_F(RtlScoreboard, ExportedVectorsKeepTheirFormat) {
  options_.export_directory = folder_ / "vectors";
  Rtl rtl(options_);
  const std::shared_ptr<Stages> stages = rtl.stages(config_);
  KernelOperation op =
      bench_.operation(OpKind::Conv, DataType::Int8, DataType::Int8, {1, 2, 5}, 12);
  op.activation.function = Activation::Function::Table;
  bench_.add_weights(
      op, [&] { return bench_.small(-255, 255); },
      [&] {
        return npusim::u55::ScaleRecord{bench_.between(-9999, 9999), {0x5A5A5A5A, 39}};
      });
  bench_.run(*stages, op);
  DmaOperation dma = bench_.copy(0x35, Workbench::kOfm + 2, 21);
  dma.source.dimensions = 3;
  dma.rows = dma.planes = 2;
  dma.row_skip = 3;
  dma.plane_skip = 100;
  bench_.run(*stages, dma);
  rtl.close();

  int files = 0;
  for (const auto& file : std::filesystem::directory_iterator(options_.export_directory)) {
    EXPECT_EQ(text_of(file.path()),
              text_of("sim/rtl/testdata/vectors-v1/" + file.path().filename().string()));
    ++files;
  }
  EXPECT_EQ(files, 7);
}

TEST(RtlChoice, BadOptionsAreRefusedWithTheirCause) {
  const ScratchFolder folder;
  const auto refusal = [](const RtlOptions& options) -> std::string {
    try {
      const Rtl rtl(options);
    } catch (const Error& error) {
      return error.what();
    }
    return "accepted";
  };
  std::ofstream(folder / "unit.sv") << std::string(200, '/');
  std::ofstream(folder / "cut.so") << text_of("/proc/self/exe").substr(0, 5000);
  EXPECT_THAT(refusal({.units = "alu"}), HasSubstr("unknown RTL unit 'alu'"));
  EXPECT_THAT(refusal({.units = ""}), HasSubstr("choose from mac, output and dma"));
  EXPECT_THAT(refusal({.units = "mac="}), HasSubstr("needs the path of a plug-in"));
  EXPECT_THAT(refusal({.units = "mac=absent.so"}), HasSubstr("absent.so"));
  EXPECT_THAT(refusal({.units = "mac=" + folder / "unit.sv"}), HasSubstr("npusim_add_rtl_plugin"));
  EXPECT_THAT(refusal({.units = "mac=" + folder / "cut.so"}), HasSubstr("is cut off"));
  if (!Rtl::has_built_in_units()) {
    EXPECT_THAT(refusal({.units = "mac"}), HasSubstr("apt-get install verilator"));
    return;
  }
  EXPECT_THAT(refusal({.units = "dma,dma"}), HasSubstr("chosen twice"));
  EXPECT_THAT(refusal({.units = "dma", .stall_percent = 100}), HasSubstr("0 to 90%"));
  EXPECT_THAT(refusal({.units = "dma", .waves = folder / "a.fst"}), HasSubstr("vcd2fst"));
  EXPECT_THAT(refusal({.units = "dma", .waves = folder.path()}), HasSubstr("Is a directory"));
  EXPECT_THAT(refusal({.units = "dma", .waves = folder / "unit.sv/a.vcd"}),
              HasSubstr("cannot write"));
  EXPECT_THAT(refusal({.units = "dma", .export_directory = folder / "unit.sv/vectors"}),
              HasSubstr("cannot create"));
}

}  // namespace
}  // namespace npusim::sim::rtl_test
