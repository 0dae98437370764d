#pragma once

#include <fmt/core.h>

namespace npusim::driver {

[[noreturn]] void throw_refusal(fmt::string_view format, fmt::format_args arguments);

// Throws Error with the formatted message.
template <typename... Arguments>
[[noreturn]] void refuse_call(fmt::format_string<Arguments...> format,
                              const Arguments&... arguments) {
  throw_refusal(format, fmt::make_format_args(arguments...));
}

}  // namespace npusim::driver
