#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/base/text.h"

namespace npusim::conformance {

// "active cycles: 100 recorded, 110 now (+10.0%)", or nothing if neither is known.
inline std::string cycles_line(std::optional<std::uint64_t> before, std::string_view before_name,
                               std::optional<std::uint64_t> after, std::string_view after_name) {
  std::vector<std::string> parts;
  if (before) parts.push_back(fmt::format("{} {}", grouped(*before), before_name));
  if (after) parts.push_back(fmt::format("{} {}", grouped(*after), after_name));
  if (parts.empty()) return {};
  const bool changed = before && after && *before != *after && *before != 0;
  return fmt::format(
      "active cycles: {}{}\n", fmt::join(parts, ", "),
      changed
          ? fmt::format(" ({:+.1f}%)",
                        100.0 * static_cast<double>(*after) / static_cast<double>(*before) - 100)
          : "");
}

}  // namespace npusim::conformance
