#include "conformance/run/stream_tally.h"

#include <fmt/format.h>
#include <npusim/conformance/profiler.h>

#include <utility>

#include "conformance/run/run_report.h"
#include "model/base/text.h"

namespace npusim::conformance {
namespace {

// A host may run for ever, so the lists of a result have an end.
constexpr std::size_t kMaxListedOperations = 20'000;
constexpr std::size_t kMaxListedIntervals = 200'000;

MemoryMode memory_mode_of(const StreamSetup& setup) {
  if (setup.region_port(1) != 0) return MemoryMode::DedicatedSram;
  return setup.region_port(0) != 0 ? MemoryMode::SharedSram : MemoryMode::SramOnly;
}

}  // namespace

StreamTally::StreamTally(Device& device, RunResult& result) : device_(device), result_(result) {
  if (device.profile() != nullptr) result.total.emplace();
  device.add_observer(*this);
}

StreamTally::~StreamTally() { device_.remove_observer(*this); }

void StreamTally::on_stream_start(const StreamSetup& setup) {
  setup_ = setup;
  issued_.clear();
  result_.memory_mode = memory_mode_of(setup);
  if (listing_ && (result_.operations.size() >= kMaxListedOperations ||
                   result_.timeline.size() >= kMaxListedIntervals)) {
    listing_ = false;
    result_.notes.push_back(fmt::format(
        "totals cover all streams, but operations only the first {}", grouped(result_.streams)));
  }
  ++result_.streams;
}

void StreamTally::on_issue(const Command& command) {
  if (std::holds_alternative<Wait>(command) || std::holds_alternative<Signal>(command)) return;
  issued_.insert_or_assign(offset_of(command), command);
}

void StreamTally::on_stream_end(const Fault* fault) {
  const int stream = result_.streams - 1;
  if (fault != nullptr) {
    if (result_.fault || (interruption_expected_ && fault->kind == FaultKind::Interrupted)) return;
    result_.fault = *fault;
    result_.faulted_stream = stream;
    if (fault->kind == FaultKind::BusError) result_.fault->cause += explain_bus_error(*fault);
    return;
  }
  std::map<std::uint32_t, int> rows;
  if (!listing_) issued_.clear();
  for (auto& [offset, command] : issued_) {
    rows[offset] = static_cast<int>(result_.operations.size());
    result_.operations.push_back({stream, std::move(command)});
  }
  if (const Profile* profile = device_.profile()) {
    const std::size_t intervals = result_.timeline.size();
    add_timed_stream(result_, *profile, rows);
    if (!listing_) result_.timeline.resize(intervals);
  }
}

Profiler::Profiler(Device& device, std::string title)
    : result_{.model = std::move(title),
              .config = device.config(),
              .mode = device.profile() != nullptr ? Mode::Timed : Mode::Fast,
              .memory_mode = default_memory_mode(device.config())},
      tally_(std::make_unique<StreamTally>(device, result_)) {}

Profiler::~Profiler() = default;

void Profiler::detach() { tally_.reset(); }

}  // namespace npusim::conformance
