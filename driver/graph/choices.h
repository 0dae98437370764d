// Each site's schedule and layout without a search: from a log, or else by rule.
#pragma once

#include "driver/graph/plan.h"

namespace npusim::driver::graph {

// At most what one output channel's weights and scale record take, give or take their coding.
std::uint64_t plain_channel_bytes(const Filter& filter);

// Throws Error for a logged schedule that is illegal.
std::vector<SiteChoice> choose_schedules(const Plan& plan, const TuningLog& log);
const TuningRecord* find_record(const Plan& plan, int site, const TuningLog& log);

}  // namespace npusim::driver::graph
