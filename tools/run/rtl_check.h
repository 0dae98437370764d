// Checks with RTL units. Each worker process has its own copy of them, so their reports travel
// with the results.
#pragma once

#include <span>

#include "conformance/check/check.h"

namespace npusim::cli {

// As check_case(), for a setup whose last device has RTL units. A mismatch of theirs fails the case
// even if it reached no output.
conformance::CheckResult check_case_with_rtl(const conformance::CheckItem& item,
                                             const conformance::CheckSetup& setup);

// The sum over all processes, with the mismatch of the first case that had one.
sim::RtlReport total_rtl_report(std::span<const conformance::CheckResult> results);

}  // namespace npusim::cli
