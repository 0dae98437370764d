#include <fmt/format.h>
#include <npusim/model/config.h>
#include <npusim/model/error.h>

#include <array>
#include <bit>
#include <cctype>
#include <vector>

namespace npusim {
namespace {

constexpr std::array<NpuConfig, 6> kConfigs = {{
    {Product::U55, 32, 1, 16, {1, 1, 4}, 1, 32, 8},
    {Product::U55, 64, 1, 16, {1, 1, 8}, 1, 32, 8},
    {Product::U55, 128, 1, 24, {1, 2, 8}, 1, 32, 8},
    {Product::U55, 256, 1, 48, {2, 2, 8}, 1, 32, 8},
    {Product::U65, 256, 1, 48, {2, 2, 8}, 2, 40, 16},
    {Product::U65, 512, 2, 48, {2, 2, 8}, 2, 40, 16},
}};

constexpr std::array<std::string_view, 3> kMemoryModeNames = {"shared-sram", "dedicated-sram",
                                                              "sram-only"};
constexpr std::uint32_t kProductU85 = 2;

std::string normalized_name(std::string_view name) {
  std::string result;
  for (const unsigned char letter : name) {
    result += letter == '_' ? '-' : static_cast<char>(std::tolower(letter));
  }
  return result;
}

}  // namespace

std::span<const NpuConfig> NpuConfig::all() { return kConfigs; }

std::string NpuConfig::name() const {
  return fmt::format("ethos-u{}-{}", product == Product::U55 ? 55 : 65, macs);
}

std::uint32_t NpuConfig::config_word() const {
  return static_cast<std::uint32_t>(product) << 28 | (shram_kib * cores) << 8 |
         std::countr_zero(static_cast<unsigned>(macs));
}

NpuConfig NpuConfig::from_name(std::string_view name) {
  std::string wanted = normalized_name(name);
  if (!wanted.starts_with("ethos-")) wanted = "ethos-" + wanted;
  std::vector<std::string> known;
  for (const NpuConfig& config : kConfigs) {
    if (config.name() == wanted) return config;
    known.push_back(config.name());
  }
  throw Error(fmt::format("unknown NPU '{}'; use one of {}", name, fmt::join(known, ", ")));
}

NpuConfig NpuConfig::from_config_word(std::uint32_t word) {
  for (const NpuConfig& config : kConfigs) {
    if (config.config_word() == word) return config;
  }
  if (word >> 28 == kProductU85) {
    throw Error(
        fmt::format("compiled for ethos-u85-{}, and npusim models only the Ethos-U55 and U65; "
                    "compile it again, "
                    "for example with 'vela --accelerator-config ethos-u65-256'",
                    1U << (word & 15)));
  }
  throw Error(fmt::format("CONFIG {:#010x} is no Ethos-U55 or U65 configuration", word));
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
  return config.product == Product::U55 ? MemoryMode::SharedSram : MemoryMode::DedicatedSram;
}

}  // namespace npusim
