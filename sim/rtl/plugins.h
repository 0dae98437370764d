// Where a unit's modules come from.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "sim/rtl/plugin/abi.h"

namespace npusim::sim::cosim {

inline constexpr std::array<std::string_view, 3> kUnitNames = {"mac", "output", "dma"};
inline constexpr std::string_view kBuiltIn = "built-in";

struct UnitSource {
  std::string file;  // or kBuiltIn
  const rtl_abi::Plugin* plugin = nullptr;
};

// Null in a build without Verilator.
const rtl_abi::Plugin* built_in_plugin(std::string_view unit);
// Loads what RtlOptions::units names. Throws Error.
std::vector<UnitSource> load_units(std::string_view list);

}  // namespace npusim::sim::cosim
