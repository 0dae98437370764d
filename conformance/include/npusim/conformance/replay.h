// Drives a new device from a trace, and stops at the first difference.
#pragma once

#include <npusim/conformance/options.h>
#include <npusim/model/sanitizer.h>
#include <npusim/traces/replay.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace npusim::conformance {

struct ReplayOptions {
  std::string trace;  // in either form
  DeviceOptions device;
  bool sanitize = false;
  std::uint64_t cycle_limit = kDefaultCycleLimit;
  std::uint64_t memory_limit = Memory::kDefaultLimitBytes;

  // Files to write.
  std::string record;  // the replay, with this device's results, if it gets to the trace's end
  std::string report;
};

struct ReplayResult {
  std::string trace;
  NpuConfig config;
  Mode mode = Mode::Timed;
  traces::ReplayResult compared;
  bool sanitized = false;
  std::vector<Finding> findings;
  std::optional<Fault> new_fault;  // one that the trace does not have
  std::optional<sim::RtlReport> rtl;
  std::vector<std::string> notes;

  bool passed() const;
  // There is a new fault, and not because an RTL unit departed from the model.
  bool faulted() const { return new_fault && !(rtl && rtl->mismatch); }
  std::string summary() const;  // whole lines
  std::string report_json() const;
};

// A fault is part of the result.
ReplayResult replay(const ReplayOptions& options);

}  // namespace npusim::conformance
