#include <fmt/format.h>
#include <npusim/model/error.h>
#include <npusim/sim/system.h>

#include <filesystem>
#include <fstream>

#include "sim/port_fields.h"

namespace npusim::sim {
namespace {

constexpr double kMinClockMhz = 1;
constexpr double kMaxClockMhz = 100'000;
constexpr std::size_t kMaxSystemFileBytes = 1 << 20;

std::string read_system_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (std::filesystem::is_directory(path) || !file) throw Error("it cannot be read as a file");
  std::string text(kMaxSystemFileBytes + 1, '\0');
  file.read(text.data(), static_cast<std::streamsize>(text.size()));
  text.resize(file.gcount());
  if (text.size() > kMaxSystemFileBytes) throw Error("it is over 1 MiB, too large for a system");
  return text;
}

bool is_ini(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  return first != std::string_view::npos && text[first] != '{' &&
         text.find("[System_Config.") != std::string_view::npos;
}

bool file_exists(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

void validate_port(const PortTiming& port, int index) {
  for (const PortField& field : kPortFields) {
    if (const int value = port.*field.value; value < 0 || value > kMaxPortValue) {
      throw Error(fmt::format("axi{}.{} is {}; it must be a whole number from 0 to {}", index,
                              field.name, value, kMaxPortValue));
    }
  }
  if (port.pulse_on == 0 && (port.pulse_off != 0 || port.bandwidth_cap != 0)) {
    throw Error(fmt::format(
        "axi{}.pulse_on is 0, so no address would ever pass; raise it, or set pulse_off and "
        "bandwidth_cap to 0",
        index));
  }
}

}  // namespace

std::vector<std::string> System::preset_names() {
  return {"u55-high-end", "u65-high-end", "no-adapter"};
}

// The timing adapter settings of Arm's Corstone-300 reference system.
System System::preset(std::string_view name, const NpuConfig& config) {
  const std::string own(name);
  if (name == "u55-high-end") {
    return {own, 500, {{{8, 8, 32, 32, 3999, 1, 4000}, {2, 0, 64, 0, 320, 80, 50}}}};
  }
  if (name == "u65-high-end") {
    return {own, 1000, {{{16, 16, 32, 32, 3999, 1, 4000}, {24, 12, 500, 250, 4000, 1000, 1172}}}};
  }
  if (name == "no-adapter") return {own, default_for(config).clock_mhz, {}};
  throw Error(fmt::format("unknown system '{}'; use one of {}, a JSON file or a Vela .ini file",
                          name, fmt::join(preset_names(), ", ")));
}

System System::default_for(const NpuConfig& config) {
  return preset(config.product == Product::U55 ? "u55-high-end" : "u65-high-end", config);
}

System System::load(const std::string& name_or_file, const NpuConfig& config) {
  if (name_or_file.empty()) return default_for(config);
  for (const std::string& name : preset_names()) {
    if (name == name_or_file) return preset(name, config);
  }
  std::string path = name_or_file;
  std::string section;
  if (const std::size_t colon = path.rfind(':'); !file_exists(path) && colon != std::string::npos) {
    section = path.substr(colon + 1);
    path.resize(colon);
  }
  if (!file_exists(path)) {
    throw Error(fmt::format("system '{}' is neither a file nor a preset ({})", name_or_file,
                            fmt::join(preset_names(), ", ")));
  }
  try {
    const std::string text = read_system_file(path);
    if (is_ini(text) || !section.empty()) return from_vela_ini(text, section, config);
    System system = from_json(text);
    if (system.name.empty()) system.name = std::filesystem::path(path).stem().string();
    return system;
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", path, error.what()));
  }
}

void System::validate() const {
  if (!(clock_mhz >= kMinClockMhz && clock_mhz <= kMaxClockMhz)) {
    throw Error(fmt::format("clock_mhz is {}; it must be from {} to {}", clock_mhz, kMinClockMhz,
                            kMaxClockMhz));
  }
  validate_port(ports[0], 0);
  validate_port(ports[1], 1);
}

}  // namespace npusim::sim
