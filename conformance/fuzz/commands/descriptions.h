// Words for the steps of a failing program, and for coverage bins.
#pragma once

#include <npusim/model/operation.h>

#include <array>
#include <string>

namespace npusim::conformance {

inline constexpr std::array kLayoutNames = {"nhwc", "nhcwb16"};
inline constexpr std::array kUpscaleNames = {"none", "nearest", "zeros"};

template <typename Names, typename Enum>
const char* name_from(const Names& names, Enum value) {
  return names.at(static_cast<std::size_t>(value));
}

std::string describe_map(const FeatureMap& map);
std::string describe_window(const Window& w);

}  // namespace npusim::conformance
