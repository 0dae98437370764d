#pragma once

#include <string>
#include <string_view>

namespace npusim {

// Text from a user's file, made safe for a terminal or XML: control characters other than tab and
// newline, and bytes that are not UTF-8, become \xNN.
std::string printable(std::string_view text);

}  // namespace npusim
