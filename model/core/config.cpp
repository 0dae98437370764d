#include <fmt/format.h>
#include <fmt/ranges.h>
#include <npusim/model/config.h>
#include <npusim/model/error.h>

#include <array>
#include <cctype>
#include <vector>

#include "model/core/family.h"

namespace npusim {
namespace {

constexpr std::array<std::string_view, 3> kMemoryModeNames = {"shared-sram", "dedicated-sram",
                                                              "sram-only"};

std::string normalized_name(std::string_view name) {
  std::string result;
  for (const unsigned char letter : name) {
    result += letter == '_' ? '-' : static_cast<char>(std::tolower(letter));
  }
  return result;
}

}  // namespace

std::span<const NpuConfig> NpuConfig::all() {
  static const std::vector<NpuConfig> configs = [] {
    std::vector<NpuConfig> found;
    for (const Family* family : families()) {
      found.insert(found.end(), family->configs().begin(), family->configs().end());
    }
    return found;
  }();
  return configs;
}

std::string NpuConfig::name() const {
  return fmt::format("ethos-{}-{}", facts_of(*this).name, macs);
}

std::uint32_t NpuConfig::config_word() const { return family_of(*this).config_word(*this); }

NpuConfig NpuConfig::from_name(std::string_view name) {
  std::string wanted = normalized_name(name);
  if (!wanted.starts_with("ethos-")) wanted = "ethos-" + wanted;
  std::vector<std::string> known;
  for (const NpuConfig& config : NpuConfig::all()) {
    if (config.name() == wanted) return config;
    known.push_back(config.name());
  }
  throw Error(fmt::format("unknown NPU '{}'; use one of {}", name, fmt::join(known, ", ")));
}

NpuConfig config_of_payload(std::uint32_t config_word, std::uint32_t id) {
  const NpuConfig config = NpuConfig::from_config_word(config_word);
  const ProductFacts& facts = facts_of(config);
  const std::uint32_t major = id >> 28;
  const std::uint32_t minor = id >> 20 & 0xFF;
  if (major != facts.architecture_major || minor > facts.architecture_minor) {
    throw Error(fmt::format("it needs NPU architecture {}.{}; the {} has {}.{}", major, minor,
                            config.name(), facts.architecture_major, facts.architecture_minor));
  }
  return config;
}

MemoryMode memory_mode_from_name(std::string_view name) {
  for (std::size_t i = 0; i < kMemoryModeNames.size(); ++i) {
    if (kMemoryModeNames[i] == normalized_name(name)) return static_cast<MemoryMode>(i);
  }
  throw Error(fmt::format("unknown memory mode '{}'; use one of {}", name,
                          fmt::join(kMemoryModeNames, ", ")));
}

std::string_view to_string(MemoryMode mode) {
  return kMemoryModeNames.at(static_cast<std::size_t>(mode));
}

MemoryMode default_memory_mode(const NpuConfig& config) {
  return facts_of(config).default_memory_mode;
}

}  // namespace npusim
