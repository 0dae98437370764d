// What the verbs check in their DeviceOptions before any work.
#pragma once

#include <npusim/conformance/options.h>

#include <string>
#include <vector>

#include "model/base/file_ledger.h"

namespace npusim::conformance {

// Tells the ledger which files the devices will write.
void plan_device_files(FileLedger& ledger, const DeviceOptions& options);

// Throws Error for a setting of the RTL units without any unit.
void refuse_idle_rtl_options(const sim::RtlOptions& rtl);

// A note for each option that the mode has no use for. They are not refused, so that one command
// line can serve both modes.
std::vector<std::string> idle_option_notes(const DeviceOptions& options,
                                           bool has_memory_mode = false);

}  // namespace npusim::conformance
