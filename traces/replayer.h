#pragma once

#include <npusim/traces/replay.h>

#include "traces/event.h"

namespace npusim::traces {

// replay() for events from any source.
ReplayResult replay_events(EventReader& reader, Device& device, const ReplayOptions& options);

}  // namespace npusim::traces
