// What every verb's report has.
#pragma once

#include <string_view>

#include "model/base/json.h"

namespace npusim::conformance {

inline constexpr int kReportFormatVersion = 1;

inline Json new_report(std::string_view verb) {
  return {{"format_version", kReportFormatVersion}, {"command", verb}};
}

}  // namespace npusim::conformance
