#include "sim/system/ini_file.h"

#include <fmt/format.h>
#include <npusim/model/error.h>

#include <algorithm>
#include <array>
#include <set>

#include "model/base/user_text.h"

namespace npusim::sim {
namespace {

struct ArmMemory {
  const char* kind;
  double clock_scale;
  int ports_used;
  int read_latency;
  int write_latency;
  int max_reads;
  int max_writes;
};

struct ArmSystem {
  const char* name;
  int clock_mhz;
  ArmMemory axi0;
  ArmMemory axi1;
};

// The figures of Arm/vela.ini in Vela 5.2.
// clang-format off
constexpr std::array<ArmSystem, 11> kArmSystems = {{
    {"Ethos_U55_Deep_Embedded",     200,  {"sram", 1, 1, 32, 32, 8, 8},   {"offchipflash", 0.0625, 1, 64, 0, 2, 0}},
    {"Ethos_U55_High_End_Embedded", 500,  {"sram", 1, 1, 32, 32, 4, 4},   {"offchipflash", 0.125, 1, 64, 0, 2, 0}},
    {"Ethos_U65_Embedded",          500,  {"sram", 1, 1, 32, 32, 8, 8},   {"offchipflash", 0.0625, 1, 64, 0, 2, 0}},
    {"Ethos_U65_Mid_End",           500,  {"sram", 1, 1, 32, 32, 8, 8},   {"dram", 0.46875, 1, 500, 250, 12, 6}},
    {"Ethos_U65_High_End",          1000, {"sram", 1, 1, 32, 32, 16, 16}, {"dram", 0.234375, 1, 500, 250, 24, 12}},
    {"Ethos_U65_Client_Server",     1000, {"sram", 1, 1, 32, 32, 16, 16}, {"dram", 0.75, 1, 500, 250, 24, 12}},
    {"Ethos_U85_SYS_Flash_Low",     200,  {"sram", 1, 2, 8, 8, 8, 8},     {"offchipflash", 0.0625, 1, 32, 0, 2, 0}},
    {"Ethos_U85_SYS_Flash_High",    500,  {"sram", 1, 2, 32, 32, 8, 8},   {"offchipflash", 0.0625, 1, 64, 0, 2, 0}},
    {"Ethos_U85_SYS_DRAM_Low",      500,  {"sram", 1, 2, 16, 16, 8, 8},   {"dram", 0.46875, 1, 500, 250, 24, 12}},
    {"Ethos_U85_SYS_DRAM_Mid",      1000, {"sram", 1, 2, 32, 32, 8, 8},   {"dram", 0.75, 1, 500, 250, 64, 32}},
    {"Ethos_U85_SYS_DRAM_High",     1000, {"sram", 1, 4, 32, 32, 8, 8},   {"dram", 0.75, 2, 500, 250, 64, 32}},
}};
// clang-format on

IniSection section_of(const ArmSystem& system) {
  IniSection section = {{"core_clock", fmt::format("{}e6", system.clock_mhz)},
                        {"axi0_port", system.axi0.kind},
                        {"axi1_port", system.axi1.kind}};
  for (const ArmMemory& memory : {system.axi0, system.axi1}) {
    const auto set = [&](std::string_view key, double value) {
      section[fmt::format("{}_{}", memory.kind, key)] = fmt::format("{}", value);
    };
    set("clock_scale", memory.clock_scale);
    set("ports_used", memory.ports_used);
    set("read_latency", memory.read_latency);
    set("write_latency", memory.write_latency);
    set("max_reads", memory.max_reads);
    set("max_writes", memory.max_writes);
  }
  return section;
}

const IniSection* find_section(const IniFile& file, const std::string& name) {
  const auto found = file.find(name);
  return found == file.end() ? nullptr : &found->second;
}

}  // namespace

// Not inih, which cuts section names at 49 characters and lines at 200, nor SimpleIni, which lacks
// "key: value".
void read_ini(std::string_view file_text, IniFile& file) {
  const std::string whole_text = plain_text(file_text);
  std::string_view text = whole_text;
  IniFile own;
  IniSection* section = nullptr;
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view whole = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), whole.size() + 1));
    const std::string_view line = without_blanks(whole.substr(0, whole.find_first_of(";#")));
    if (line.empty()) continue;
    if (line.front() == '[' && line.back() == ']') {
      section = &own[std::string(without_blanks(line.substr(1, line.size() - 2)))];
      continue;
    }
    const std::size_t split = line.find_first_of("=:");
    if (split == std::string_view::npos || section == nullptr) {
      throw Error(
          fmt::format("line {} is not a [section], a key=value pair in one, or a comment", number));
    }
    const std::string_view value = without_blanks(line.substr(split + 1));
    const auto entry = section->emplace(lower_cased(without_blanks(line.substr(0, split))), value);
    if (entry.first->second != value) {
      throw Error(fmt::format("line {} gives {} a second value", number, entry.first->first));
    }
  }
  for (auto& [name, keys] : own) {
    keys.merge(file[name]);
    file[name] = std::move(keys);
  }
}

IniSection with_inherited(const IniFile& file, std::string name) {
  IniSection defaults;
  if (const IniSection* section = find_section(file, "DEFAULT")) defaults = *section;
  // It serves the [Memory_Mode] sections too.
  std::erase_if(defaults, [](const auto& entry) {
    return entry.first.ends_with("_mem_area") || entry.first == "arena_cache_size";
  });
  IniSection merged;
  for (std::set<std::string> seen; seen.insert(name).second;) {
    const IniSection* section = find_section(file, name);
    if (section == nullptr) section = find_section(arm_systems(), name);
    if (section == nullptr) {
      throw Error(fmt::format(
          "inherit names no section: '{}'. If another file has it, give both as A.ini,B.ini:NAME",
          name));
    }
    merged.insert(section->begin(), section->end());
    merged.insert(defaults.begin(), defaults.end());
    const auto parent = section->find("inherit");
    if (parent == section->end()) return merged;
    name = parent->second;
  }
  throw Error(fmt::format("[{}] inherits from itself", name));
}

const IniFile& arm_systems() {
  static const IniFile systems = [] {
    IniFile file;
    for (const ArmSystem& system : kArmSystems) {
      file[fmt::format("{}{}", kSystemPrefix, system.name)] = section_of(system);
    }
    return file;
  }();
  return systems;
}

}  // namespace npusim::sim
