// Reads a system from the configuration file that the user gave Vela.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <npusim/model/error.h>
#include <npusim/sim/system.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>

#include "model/base/parse_number.h"
#include "model/base/user_text.h"
#include "sim/system/ini_file.h"
#include "sim/system/port_fields.h"
#include "sim/system/system_source.h"
#include "sim/units/family_timing.h"

namespace npusim::sim {
namespace {

constexpr std::array<std::string_view, 4> kMemoryKinds = {"sram", "dram", "onchipflash",
                                                          "offchipflash"};
constexpr std::array<std::string_view, 7> kMemoryKeys = {
    "clock_scale",   "ports_used", "burst_length", "read_latency",
    "write_latency", "max_reads",  "max_writes"};
// Vela states a rate; the port enforces it over periods of about this many cycles.
constexpr double kRatePeriodCycles = 1000;
constexpr int kRateGrainBeats = 32;

std::string choose_section(const IniFile& file, std::string_view wanted) {
  if (wanted.starts_with(kSystemPrefix)) wanted.remove_prefix(kSystemPrefix.size());
  std::vector<std::string> names;
  for (const auto& [name, keys] : file) {
    if (name.starts_with(kSystemPrefix)) names.push_back(name.substr(kSystemPrefix.size()));
  }
  if (names.empty()) throw Error("there is no [System_Config.NAME] section");
  if (wanted.empty() && names.size() == 1) return names.front();
  if (std::ranges::count(names, wanted) != 0) return std::string(wanted);
  throw Error(fmt::format(
      "{}; name one as FILE:NAME, from {}",
      wanted.empty() ? "there are several systems" : fmt::format("there is no system '{}'", wanted),
      fmt::join(names, ", ")));
}

void check_ini_keys(const IniSection& section) {
  std::set<std::string> known = {"inherit", "core_clock", "axi0_port", "axi1_port"};
  for (const std::string_view kind : kMemoryKinds) {
    for (const std::string_view key : kMemoryKeys) known.insert(fmt::format("{}_{}", kind, key));
  }
  for (const auto& [key, value] : section) {
    if (!known.contains(key)) throw Error(fmt::format("unknown key '{}'", key));
  }
}

std::optional<double> ini_number(const IniSection& section, const std::string& key, double min,
                                 double max) {
  const auto entry = section.find(key);
  if (entry == section.end()) return std::nullopt;
  const std::string& text = entry->second;
  const std::optional<double> value = parse_as<double>(text);
  if (!(value >= min && value <= max)) {
    throw Error(fmt::format("{} is '{}'; it must be a number from {} to {}", key, text, min, max));
  }
  return value;
}

// What the section leaves out takes Vela's default.
PortTiming port_from_ini(const IniSection& section, const std::string& port_key,
                         const NpuConfig& config, int ports) {
  const auto entry = section.find(port_key);
  const std::string kind = entry == section.end() ? "sram" : lower_cased(entry->second);
  if (std::ranges::count(kMemoryKinds, kind) == 0) {
    throw Error(fmt::format("{} is '{}'; it must be Sram, Dram, OnChipFlash or OffChipFlash",
                            port_key, entry->second));
  }
  PortTiming port;
  for (const PortField& field : kPortFields) {
    const int absent = std::string_view(field.name).starts_with("max_") ? 1 : 0;
    port.*field.value = static_cast<int>(
        ini_number(section, kind + "_" + field.name, 0, kMaxPortValue).value_or(absent));
  }
  const double used = ini_number(section, kind + "_ports_used", 0, kMaxPortValue).value_or(1);
  if (used > ports) {
    throw Error(fmt::format(
        "{}_ports_used is {}, which describes an Ethos-U85 with more ports; the {} has {} for that "
        "memory",
        kind, used, config.name(), ports == 1 ? "one port" : fmt::format("{} ports", ports)));
  }
  // The settings are those of each port, so ports that are not used thin them out.
  const double share = std::max(used, 1.0) / ports;
  for (int* limit : {&port.max_reads, &port.max_writes})
    *limit = static_cast<int>(std::ceil(*limit * share));
  const double beats_per_cycle =
      share * ini_number(section, kind + "_clock_scale", 0.001, 16).value_or(1);
  port.bandwidth_cap =
      kRateGrainBeats *
      static_cast<int>(std::ceil(beats_per_cycle * kRatePeriodCycles / kRateGrainBeats));
  port.pulse_on = static_cast<int>(std::lround(port.bandwidth_cap / beats_per_cycle));
  return port;
}

}  // namespace

System System::from_vela_ini(std::string_view text, std::string_view section,
                             const NpuConfig& config) {
  IniFile file;
  read_ini(text, file);
  return system_from_ini(file, section, config);
}

System system_from_ini(const IniFile& file, std::string_view section, const NpuConfig& config) {
  const std::string name = choose_section(file, section);
  const IniSection keys = with_inherited(file, std::string(kSystemPrefix) + name);
  check_ini_keys(keys);
  const std::optional<double> hertz = ini_number(keys, "core_clock", 1e6, 1e11);
  if (!hertz) throw Error(fmt::format("[{}{}] has no core_clock", kSystemPrefix, name));

  const FamilyTiming& family = timing_of(config);
  const std::array<int, 2> ports = family.parameters(config, family.fitted_values()).ports;
  System system = {name,
                   *hertz / 1e6,
                   {port_from_ini(keys, "axi0_port", config, ports[0]),
                    port_from_ini(keys, "axi1_port", config, ports[1])}};
  system.validate();
  return system;
}

}  // namespace npusim::sim
