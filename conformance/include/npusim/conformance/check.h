// Runs every case in some folders, with the sanitizer on. A case is a folder with input0.npy, ...,
// expected0.npy, ... and compiled models, a trace, or a line of a .jsonl file of view cases. A
// model or tensor file that belongs to no complete case fails.
#pragma once

#include <npusim/conformance/options.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace npusim::conformance {

// One compiled file or view case. A bad file or a fault fails it, and the rest still run.
struct CaseResult {
  std::string id;
  bool passed = false;
  std::string message;  // why it failed
  double seconds = 0;
  bool is_view_case = false;
  bool values_differ = false;         // an output is not the expected one
  std::optional<sim::RtlReport> rtl;  // what the units did in this case
  bool is_trace = false;
  bool is_stray = false;             // nothing ran: it stands for what could not be checked
  std::int64_t values_compared = 0;  // of a compiled file or a trace, on each device
  std::vector<std::string> notes;    // what limits the worth of a pass
};

struct CheckOptions {
  std::vector<std::string> paths;
  DeviceOptions device;
  std::optional<MemoryMode> memory_mode;
  std::uint64_t cycle_limit = kDefaultCycleLimit;
  std::string shard = "1/1";  // "I/N" takes every N-th case, with I from 1 to N
  // Worker processes, in which a crash fails one case alone. With 0, cases run in this process,
  // unless they have a time-out. So they do with RTL waves or exports, which one process must
  // write.
  int jobs = 0;
  unsigned timeout_seconds = 0;  // of each case; 0 for none

  // Files to write.
  std::string junit;
  std::string report;

  // Both are called as each case ends.
  std::function<void(const CaseResult&)> on_case;
  Progress progress;

  std::vector<std::string> exclude;  // globs for files and folders to leave out on purpose
};

struct CheckResult {
  std::vector<CaseResult> cases;  // in an order that depends on the paths alone
  Mode mode = Mode::Timed;
  double seconds = 0;
  std::int64_t excluded = 0;       // files and folders
  std::vector<std::string> notes;  // with those of the cases

  std::int64_t failed_cases() const;
  bool passed() const { return failed_cases() == 0; }
  // The sum over the cases, with the first one's mismatch.
  std::optional<sim::RtlReport> rtl() const;

  std::string summary() const;  // whole lines, without the failures' own messages
  std::string report_json() const;
  std::string junit_xml() const;
};

CheckResult check(const CheckOptions& options);

}  // namespace npusim::conformance
