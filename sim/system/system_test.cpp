#include <gmock/gmock.h>
#include <npusim/model/error.h>
#include <npusim/sim/system.h>

namespace npusim::sim::system_test {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

NpuConfig u55() { return NpuConfig::from_name("u55-128"); }

std::string default_json_with(const std::string& from, const std::string& to) {
  std::string text = System::default_for(u55()).to_json();
  return text.replace(text.find(from), from.size(), to);
}

TEST(System, EachFamilyHasItsDefault) {
  EXPECT_EQ(System::load("", u55()).name, "u55-high-end");
  EXPECT_EQ(System::load("", NpuConfig::from_name("u65-512")).name, "u65-high-end");
  EXPECT_EQ(System::load("no-adapter", u55()).ports[1], PortTiming{});
}

TEST(System, PresetsSurviveJson) {
  for (const std::string& name : System::preset_names()) {
    const System system = System::preset(name, u55());
    EXPECT_EQ(System::from_json(system.to_json()), system);
  }
}

TEST(System, ReadsVersion1) {
  const System system = System::load("sim/system/testdata/system-v1.json", u55());
  EXPECT_EQ(
      system,
      (System{"sram-and-psram", 400, {{{8, 8, 12, 12, 0, 0, 0}, {4, 2, 90, 40, 900, 100, 250}}}}));
}

TEST(System, TakesAByteOrderMarkAndCrlf) {
  EXPECT_EQ(System::from_json("\xEF\xBB\xBF" + default_json_with("\n", "\r\n")),
            System::default_for(u55()));
}

TEST(System, NamesWhatIsWrongWithJson) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {default_json_with("max_reads", "max_read"), "unknown key 'max_read' in axi0"},
      {default_json_with("\"name\"", "\"title\""), "unknown key 'title'"},
      {default_json_with("\"max_writes\": 8,", ""), "axi0 lacks the key 'max_writes'"},
      {default_json_with("max_writes", "max_reads"), "\"max_reads\" occurs twice"},
      {default_json_with(": 64", ": -1"), "axi1.read_latency is -1"},
      {default_json_with(": 64", ": 1.5"), "axi1.read_latency is 1.5"},
      {default_json_with(": 64", ": 1e30"), "axi1.read_latency is 1e+30"},
      {default_json_with(": 64", ": \"64\""), "axi1.read_latency is \"64\""},
      {default_json_with(": 320", ": 0"), "axi1.pulse_on is 0"},
      {default_json_with("500.0", "0"), "clock_mhz is 0"},
      {default_json_with(": 1,", ": 2,"), "format_version is 2"},
      {"[]", "must be a JSON object"},
      {"{\"clock_mhz\": ", "not valid JSON"},
      {"", "not valid JSON"},
      {std::string(100'000, '['), "nested more than 64"},
  };
  for (const auto& entry : cases) {
    EXPECT_THAT([&] { System::from_json(entry.first); },
                ThrowsMessage<Error>(HasSubstr(entry.second)));
  }
}

TEST(System, NamesWhatIsWrongWithAnArgument) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"u55-highend", "neither a file nor a preset (u55-high-end"},
      {"sim/system/testdata", "sim/system/testdata: is a folder"},
      {"sim/system/testdata/vela.ini",
       "several systems; name one as FILE:NAME, from Board, Board_Slow"},
      {"sim/system/testdata/vela.ini:Other", "there is no system 'Other'"},
  };
  for (const auto& entry : cases) {
    EXPECT_THAT([&] { System::load(entry.first, u55()); },
                ThrowsMessage<Error>(HasSubstr(entry.second)));
  }
}

TEST(System, ReadsAnInheritingVelaSection) {
  const System system = System::load("sim/system/testdata/vela.ini:Board_Slow_Flash", u55());
  EXPECT_EQ(system.name, "Board_Slow_Flash");
  EXPECT_EQ(system.clock_mhz, 400);
  EXPECT_EQ(system.ports[0], (PortTiming{8, 4, 12, 10, 1024, 0, 1024}));
  EXPECT_EQ(system.ports[1], (PortTiming{4, 1, 20, 0, 1024, 0, 64}));
}

TEST(System, TakesLongNamesAndCommentsFromVela) {
  const std::string name(80, 'n');
  const std::string text =
      "; " + std::string(300, '-') + "\n[System_Config." + name + "]\n  core_clock = 2e8 ; Hz";
  EXPECT_EQ(System::from_vela_ini(text, name, u55()).clock_mhz, 200);
}

TEST(System, ReadsIniAsVelaDoes) {
  const System system = System::from_vela_ini(
      "[DEFAULT]\rSram_read_latency: 7\rarena_cache_size=1\r"
      "[System_Config.Base]\rcore_clock : 2e8\rSRAM_READ_LATENCY=9\r"
      "[System_Config.Mine]\rinherit: System_Config.Base\r",
      "Mine", u55());
  EXPECT_EQ(system.clock_mhz, 200);
  EXPECT_EQ(system.ports[0].read_latency, 7);
  EXPECT_EQ(system.ports[0].max_reads, 1);
}

TEST(System, TakesTheNamesThatVelaTakes) {
  const System named = System::load("Ethos_U55_High_End_Embedded", u55());
  EXPECT_EQ(named.ports[1].read_latency, 64);
  EXPECT_EQ(System::load("internal-default", u55()), named);
  EXPECT_EQ(System::load("Arm/vela.ini:Ethos_U55_High_End_Embedded", u55()), named);
  const System child = System::from_vela_ini(
      "[System_Config.Mine]\ninherit=System_Config.Ethos_U55_High_End_Embedded\ncore_clock=1e8", "",
      u55());
  EXPECT_EQ(child.ports, named.ports);
  EXPECT_EQ(child.clock_mhz, 100);
}

TEST(System, InheritsAcrossFiles) {
  const std::string overlay = "sim/system/testdata/overlay.ini";
  const System both = System::load("sim/system/testdata/vela.ini," + overlay + ":Overlay", u55());
  EXPECT_EQ(both.clock_mhz, 100);
  EXPECT_EQ(both.ports[0].read_latency, 12);
  EXPECT_THAT([&] { System::load(overlay, u55()); }, ThrowsMessage<Error>(HasSubstr("give both")));
}

TEST(System, NamesWhatIsWrongWithAVelaFile) {
  const std::string start = "[System_Config.A]\r\ncore_clock=1e9\r\n";
  EXPECT_EQ(System::from_vela_ini(start, "", u55()).clock_mhz, 1000);
  const std::vector<std::pair<std::string, std::string>> cases = {
      {start + "Sram_latency=3", "unknown key 'sram_latency'"},
      {start + "axi1_port=Tape", "axi1_port is 'Tape'"},
      {start + "Sram_clock_scale=0", "sram_clock_scale is '0'"},
      {start + "Sram_read_latency=soon", "sram_read_latency is 'soon'"},
      {start + "Sram_ports_used=2", "Ethos-U85"},
      {start + "inherit=System_Config.A", "inherits from itself"},
      {start + "inherit=System_Config.B", "inherit names no section"},
      {start + "nonsense", "line 3"},
      {start + "core_clock=2e8", "line 3 gives core_clock a second value"},
      {std::string("\xFF\xFE[\0S\0", 6), "UTF-16"},
      {"[System_Config.A]\naxi0_port=Sram", "no core_clock"},
      {"[Memory_Mode.A]\nconst_mem_area=Axi0", "no [System_Config.NAME]"},
  };
  for (const auto& entry : cases) {
    EXPECT_THAT([&] { System::from_vela_ini(entry.first, "", u55()); },
                ThrowsMessage<Error>(HasSubstr(entry.second)));
  }
}

}  // namespace npusim::sim::system_test
