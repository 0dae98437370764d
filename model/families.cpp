// The registry of NPU families: the one place outside their folders that names a product.
#include <fmt/format.h>

#include <array>

#include "model/core/family.h"
#include "model/u55/family.h"

namespace npusim {

std::span<const Family* const> families() {
  static const std::array<const Family*, 1> all = {&u55::family()};
  return all;
}

const Family& family_of(const NpuConfig& config) {
  switch (config.product) {
    case Product::U55:
    case Product::U65:
      return u55::family();
  }
  throw Error("the NpuConfig names no product; use NpuConfig::from_name");
}

NpuConfig NpuConfig::from_config_word(std::uint32_t word) {
  constexpr std::uint32_t kU85Number = 2;
  for (const NpuConfig& config : all()) {
    if (config.config_word() == word) return config;
  }
  if (word >> 28 == kU85Number) {
    throw Error(fmt::format(
        "it was compiled for ethos-u85-{}, which npusim does not model; compile it with 'vela "
        "--accelerator-config ethos-u55-128', or for another U55 or U65",
        1U << (word & 15)));
  }
  throw Error(fmt::format("CONFIG {:#010x} is no Ethos-U55 or U65 configuration", word));
}

}  // namespace npusim
