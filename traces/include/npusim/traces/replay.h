// Replaying, comparing and converting traces. Each function reads both the binary and the text
// form, and throws Error, with the place of the damage, for a file that is cut or corrupt.
#pragma once

#include <npusim/model/device.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace npusim::traces {

// The first place at which two runs part.
struct Difference {
  std::uint64_t event = 0;              // its index in the trace
  std::uint64_t stream = 0;             // how many streams had ended before it
  std::optional<std::uint32_t> offset;  // of the operation, if one differs
  std::string message;
};

struct ReplayOptions {
  std::uint64_t cycle_limit = kDefaultCycleLimit;  // for each stream
};

struct ReplayResult {
  std::uint64_t events = 0;
  std::uint64_t streams = 0;
  std::uint64_t operations = 0;      // whose results were compared
  std::uint64_t bytes_compared = 0;  // that the host read back
  // Active cycles of all streams, from a timed device. They inform, and never fail a replay.
  std::optional<std::uint64_t> recorded_cycles;
  std::optional<std::uint64_t> cycles;
  std::optional<Fault> fault;  // the last one that the trace expected and the device repeated
  // The recorded run was stopped from outside, by a cycle limit say, so the replay ended there too.
  bool cut_short = false;
  std::optional<Difference> difference;
  // Checked register reads, apart from those that only prepare for the first stream.
  std::uint64_t registers_compared = 0;
  // The trace checks nothing, or leaves its last stream unchecked. `difference` says which.
  bool unchecked = false;
};

// The configuration that a trace was recorded on.
NpuConfig trace_config(const std::filesystem::path& path);
// Whether a file starts as a trace does, in either form.
bool is_trace(const std::filesystem::path& path);

// Drives a new device of the trace's configuration, and stops at the first difference. Throws
// DeviceFault if the device faults where the trace did not.
ReplayResult replay(const std::filesystem::path& path, Device& device,
                    const ReplayOptions& options = {});

struct TraceDiff {
  std::uint64_t operations = 0;  // that were found equal
  std::optional<Difference> difference;
  // The first host write whose bytes differ, if one comes before the difference or is the only one.
  std::optional<Difference> input_difference;
  std::optional<std::uint64_t> cycles_a;
  std::optional<std::uint64_t> cycles_b;
  std::uint64_t unpaired_operations = 0;  // whose results only one of the traces has

  bool equal() const { return !difference && !input_difference; }
};

// Compares what two traces load, compute and poll for. Cycles, and how often a host polled, do not
// count.
TraceDiff diff(const std::filesystem::path& a, const std::filesystem::path& b);

// The words of each stream that a trace starts, as its loads left them. A stream that runs again
// unchanged is listed once.
std::vector<std::vector<std::uint32_t>> trace_streams(const std::filesystem::path& path);

// Listing is the text form with the streams written out as commands.
enum class TraceForm { Binary, Text, Listing };

// Rewrites a trace in the given form. The text form's $readmemh images go into a folder beside it,
// named after it: run.txt has run.txt.images/.
void convert(const std::filesystem::path& from, const std::filesystem::path& to, TraceForm form);

}  // namespace npusim::traces
