#pragma once

#include <npusim/sim/rtl.h>

#include <optional>
#include <string>

#include "model/base/json.h"

namespace npusim::conformance {

// Adds the fields "rtl" and "rtl_mismatch".
void add_rtl_fields(Json& report, const sim::RtlReport& rtl);
// Whether units were asked for, and none of them had anything to do.
bool rtl_checked_nothing(const std::optional<sim::RtlReport>& rtl);
inline bool rtl_passed(const std::optional<sim::RtlReport>& rtl) {
  return !(rtl && rtl->mismatch) && !rtl_checked_nothing(rtl);
}
// One line for each unit, then the mismatch if there is one.
std::string rtl_summary(const sim::RtlReport& rtl);

// Sums the units' counts, and keeps the earlier mismatch.
void add_rtl_report(std::optional<sim::RtlReport>& total,
                    const std::optional<sim::RtlReport>& part);
// What one set of units did between two of its reports.
sim::RtlReport rtl_report_since(const sim::RtlReport& before, sim::RtlReport now);

}  // namespace npusim::conformance
