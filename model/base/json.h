// The one way in and out for JSON.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace npusim {

// Keeps the order of an object's keys.
using Json = nlohmann::ordered_json;

// Throws Error for bad syntax, for a key that occurs twice, and for nesting deeper than 64.
Json parse_json(std::string_view text);
// Bytes that are not UTF-8 become U+FFFD. An indent of -1 gives one line.
std::string json_text(const Json& value, int indent = -1);
// Indented, and with a final line end.
inline std::string json_file_text(const Json& value) { return json_text(value, 2) + '\n'; }

}  // namespace npusim
