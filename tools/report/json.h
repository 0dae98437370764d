// JSON in and out, for the sources that build or read reports.
#pragma once

#include <npusim/sim/rtl.h>

#include <nlohmann/json.hpp>
#include <string>

namespace npusim::cli {

using Json = nlohmann::ordered_json;

inline constexpr int kReportFormatVersion = 1;

// Bytes that are not UTF-8 become U+FFFD. An indent of -1 gives one line.
std::string json_text(const Json& value, int indent = 2);
// Throws Error for bad syntax, and for nesting deeper than 64.
Json parse_json(std::string_view text);

// Adds the fields "rtl" and "rtl_mismatch".
void add_rtl_fields(Json& report, const sim::RtlReport& rtl);

}  // namespace npusim::cli
