#include <fmt/format.h>
#include <fmt/ranges.h>
#include <npusim/model/error.h>
#include <npusim/sim/system.h>

#include <algorithm>
#include <filesystem>
#include <optional>

#include "model/base/errors.h"
#include "model/base/files.h"
#include "model/base/user_text.h"
#include "sim/system/port_fields.h"
#include "sim/system/system_source.h"
#include "sim/units/family_timing.h"

namespace npusim::sim {
namespace {

constexpr std::string_view kNoAdapter = "no-adapter";
constexpr double kMinClockMhz = 1;
constexpr double kMaxClockMhz = 100'000;
constexpr std::size_t kMaxSystemFileBytes = 1 << 20;

// Vela's names for its default system, and for the file that it comes with.
constexpr std::string_view kVelaDefault = "internal-default";
constexpr std::string_view kArmFile = "Arm/vela.ini";

bool is_ini(std::string_view text) {
  return !without_blanks(text).starts_with('{') &&
         lower_cased(text).find("system_config.") != std::string::npos;
}

// "Ethos_U55_High_End_Embedded", with or without its prefix, in any letter case.
std::optional<std::string> arm_section(std::string_view name) {
  for (const auto& [section, keys] : arm_systems()) {
    const std::string lower = lower_cased(section);
    if (lower_cased(name) == lower || lower_cased(name) == lower.substr(kSystemPrefix.size())) {
      return section;
    }
  }
  return std::nullopt;
}

// Arm names each system after its product.
std::string vela_default_section(const NpuConfig& config) {
  for (const char* name :
       {"Ethos_U55_High_End_Embedded", "Ethos_U65_Client_Server", "Ethos_U85_SYS_DRAM_Mid"}) {
    std::string words = lower_cased(name);
    std::ranges::replace(words, '_', '-');
    if (words.starts_with(config.name().substr(0, config.name().rfind('-')))) return name;
  }
  throw Error(fmt::format("Vela has no default system for the {}", config.name()));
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
  if (!file_exists(name_)) {
    if (name_ == kVelaDefault) return;
    if (std::ranges::count(presets, lower_cased(name_)) != 0) {
      name_ = lower_cased(name_);
      return;
    }
    if (const std::optional<std::string> section = arm_section(name_)) {
      section_ = *section;
      ini_ = arm_systems();
      return;
    }
    if (const std::size_t colon = name_.rfind(':'); colon != std::string::npos) {
      section_ = name_.substr(colon + 1);
      name_.resize(colon);
      if (section_.empty()) throw Error(fmt::format("system '{}' lacks its NAME", name_or_file));
    }
  }
  read_files(name_or_file);
}

// Several files, with commas between them, are read as one, as Vela reads its --config files.
void SystemSource::read_files(const std::string& given) {
  const bool several = !file_exists(name_) && name_.find(',') != std::string::npos;
  for (std::size_t begin = 0, end = 0; begin <= name_.size(); begin = end + 1) {
    end = several ? std::min(name_.find(',', begin), name_.size()) : name_.size();
    const std::string path = name_.substr(begin, end - begin);
    if (!file_exists(path) && path != kArmFile) {
      throw Error(fmt::format(
          "system '{}' is neither a file nor a preset ({}) nor one of Vela's names, such as {}",
          several ? path : given, fmt::join(System::preset_names(), ", "),
          arm_systems().begin()->first.substr(kSystemPrefix.size())));
    }
    if (!ini_) ini_.emplace();
    if (!file_exists(path)) {
      ini_->insert(arm_systems().begin(), arm_systems().end());
      continue;
    }
    std::string text = read_text(path, kMaxSystemFileBytes);
    if (several || !section_.empty() || is_ini(text)) {
      with_context(path, [&] { read_ini(text, *ini_); });
    } else {
      json_ = std::move(text);
      ini_.reset();
    }
  }
}

System SystemSource::for_npu(const NpuConfig& config) const {
  if (ini_) return with_context(name_, [&] { return system_from_ini(*ini_, section_, config); });
  if (json_) {
    System system = with_context(name_, [&] { return System::from_json(*json_); });
    if (system.name.empty()) system.name = std::filesystem::path(name_).stem().string();
    return system;
  }
  if (name_ == kVelaDefault) {
    return system_from_ini(arm_systems(), vela_default_section(config), config);
  }
  return name_.empty() ? System::default_for(config) : System::preset(name_, config);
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
