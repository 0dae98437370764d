// What error messages are built from.
#pragma once

#include <fmt/format.h>
#include <npusim/model/error.h>

#include <string>
#include <string_view>

namespace npusim {

// Runs `action`, and puts `context` before the message of any Error that it throws.
template <typename Action>
auto with_context(std::string_view context, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", context, error.what()));
  }
}

// An option as this program's user types it, with a value if one is given. Libraries know options
// by their keywords alone, so `option("cycle_limit", "5")` is "cycle_limit=5" unless the program
// has a spelling of its own, as the command has.
std::string option(std::string_view keyword, std::string_view value = {});

using OptionSpelling = std::string (*)(std::string_view keyword, std::string_view value);
void set_option_spelling(OptionSpelling spelling);

}  // namespace npusim
