// Drives a new device from a trace, and stops at the first difference.
#pragma once

#include <npusim/conformance/check.h>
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
  std::string html;
  std::string junit;

  // A trace whose streams together take more fails.
  std::optional<std::uint64_t> max_active_cycles;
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
  std::optional<std::uint64_t> max_active_cycles;

  bool over_budget() const;
  bool passed() const;
  // There is a new fault, and not because an RTL unit departed from the model.
  bool faulted() const { return new_fault && !(rtl && rtl->mismatch); }
  std::string summary() const;  // whole lines
  std::string report_json() const;
};

// A fault is part of the result.
ReplayResult replay(const ReplayOptions& options);

struct ReplaySuite {
  std::vector<CaseResult> cases;      // one for each trace
  std::vector<ReplayResult> replays;  // of those that could be read

  bool passed() const;
  std::string summary() const;  // whole lines
  std::string report_json() const;
};

// Replays each of `traces` in the place of options.trace, which must be empty. One that cannot be
// read is a failed case.
ReplaySuite replay_all(const std::vector<std::string>& traces, const ReplayOptions& options);

}  // namespace npusim::conformance
