#pragma once

#include <charconv>
#include <memory>
#include <optional>
#include <string_view>

namespace npusim {

// The number that the whole text spells, if the type holds it. An integer may have a base.
template <typename Number, typename... Base>
std::optional<Number> parse_as(std::string_view text, Base... base) {
  Number value = 0;
  const char* end = std::to_address(text.end());
  const auto parsed = std::from_chars(std::to_address(text.begin()), end, value, base...);
  return parsed.ec == std::errc() && parsed.ptr == end ? std::optional(value) : std::nullopt;
}

}  // namespace npusim
