#include <fmt/format.h>
#include <fmt/ranges.h>
#include <npusim/model/error.h>
#include <npusim/sim/system.h>

#include <algorithm>
#include <filesystem>

#include "model/base/errors.h"
#include "model/base/files.h"
#include "sim/system/port_fields.h"
#include "sim/system/system_source.h"
#include "sim/units/family_timing.h"

namespace npusim::sim {
namespace {

constexpr std::string_view kNoAdapter = "no-adapter";
constexpr double kMinClockMhz = 1;
constexpr double kMaxClockMhz = 100'000;
constexpr std::size_t kMaxSystemFileBytes = 1 << 20;

bool is_ini(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  return first != std::string_view::npos && text[first] != '{' &&
         text.find("[System_Config.") != std::string_view::npos;
}

bool file_exists(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

}  // namespace

void validate_port(const PortTiming& port, std::string_view name) {
  for (const PortField& field : kPortFields) {
    if (const int value = port.*field.value; value < 0 || value > kMaxPortValue) {
      throw Error(fmt::format("{}.{} is {}; it must be a whole number from 0 to {}", name,
                              field.name, value, kMaxPortValue));
    }
  }
  if (port.pulse_on == 0 && (port.pulse_off != 0 || port.bandwidth_cap != 0)) {
    throw Error(fmt::format(
        "{}.pulse_on is 0, so no address would ever pass; raise it, or set pulse_off and "
        "bandwidth_cap to 0",
        name));
  }
}

std::vector<std::string> System::preset_names() {
  std::vector<std::string> names;
  for (const FamilyTiming* family : family_timings()) {
    for (const System& system : family->presets()) names.push_back(system.name);
  }
  names.emplace_back(kNoAdapter);
  return names;
}

System System::preset(std::string_view name, const NpuConfig& config) {
  for (const FamilyTiming* family : family_timings()) {
    for (const System& system : family->presets()) {
      if (system.name == name) return system;
    }
  }
  if (name == kNoAdapter) return {std::string(name), default_for(config).clock_mhz, {}};
  throw Error(fmt::format("unknown system '{}'; use one of {}, a JSON file or a Vela .ini file",
                          name, fmt::join(preset_names(), ", ")));
}

System System::default_for(const NpuConfig& config) {
  return preset(timing_of(config).default_preset(config), config);
}

System System::load(const std::string& name_or_file, const NpuConfig& config) {
  return SystemSource(name_or_file).for_npu(config);
}

SystemSource::SystemSource(const std::string& name_or_file) : name_(name_or_file) {
  const std::vector<std::string> presets = System::preset_names();
  if (name_.empty() || std::ranges::count(presets, name_) != 0) return;
  if (const std::size_t colon = name_.rfind(':');
      !file_exists(name_) && colon != std::string::npos) {
    section_ = name_.substr(colon + 1);
    name_.resize(colon);
  }
  if (!file_exists(name_)) {
    throw Error(fmt::format("system '{}' is neither a file nor a preset ({})", name_or_file,
                            fmt::join(presets, ", ")));
  }
  text_ = read_text(name_, kMaxSystemFileBytes);
}

System SystemSource::for_npu(const NpuConfig& config) const {
  if (!text_) return name_.empty() ? System::default_for(config) : System::preset(name_, config);
  return with_context(name_, [&] {
    if (is_ini(*text_) || !section_.empty()) return System::from_vela_ini(*text_, section_, config);
    System system = System::from_json(*text_);
    if (system.name.empty()) system.name = std::filesystem::path(name_).stem().string();
    return system;
  });
}

void System::validate() const {
  if (!(clock_mhz >= kMinClockMhz && clock_mhz <= kMaxClockMhz)) {
    throw Error(fmt::format("clock_mhz is {}; it must be from {} to {}", clock_mhz, kMinClockMhz,
                            kMaxClockMhz));
  }
  validate_port(ports[0], "axi0");
  validate_port(ports[1], "axi1");
}

}  // namespace npusim::sim
