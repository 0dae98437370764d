// The registry of NPU families: the one place outside their folders that names a product.
#include <fmt/format.h>

#include <array>

#include "model/core/family.h"
#include "model/u55/family.h"
#include "model/u85/family.h"

namespace npusim {

std::span<const Family* const> families() {
  static const std::array<const Family*, 2> all = {&u55::family(), &u85::family()};
  return all;
}

const Family& family_of(const NpuConfig& config) {
  switch (config.product) {
    case Product::U55:
    case Product::U65:
      return u55::family();
    case Product::U85:
      return u85::family();
  }
  throw Error("the NpuConfig names no product; use NpuConfig::from_name");
}

NpuConfig NpuConfig::from_config_word(std::uint32_t word) {
  for (const NpuConfig& config : NpuConfig::all()) {
    if (config.config_word() == word) return config;
  }
  throw Error(fmt::format("CONFIG {:#010x} is no Ethos-U55, U65 or U85 configuration", word));
}

}  // namespace npusim
