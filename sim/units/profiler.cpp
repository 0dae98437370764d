#include "sim/units/profiler.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "model/core/main_stall.h"
#include "sim/units/job_plan.h"

namespace npusim::sim {

void Profiler::start() {
  std::vector<OperationProfile> operations = std::move(profile_.operations);
  operations.clear();
  profile_ = {.operations = std::move(operations)};
  last_kernel_end_ = 0;
  busy_until_ = {};
  stalls_ = {};
  for (std::vector<BusyInterval>& track : tracks_) track.clear();
  gaps_ = 0;
  channels_ = {};
  work_end = 0;
  output_limit = StallCause::OutputStage;
}

PmuCounts Profiler::counts() const {
  PmuCounts counts = {
      .busy_cycles = profile_.busy_cycles,
      .mac_stalls = stalls_[static_cast<std::size_t>(Unit::MacArray)],
      .output_stalls = stalls_[static_cast<std::size_t>(Unit::OutputStage)],
  };
  counts.channels = channels_;
  for (const auto& channel : channels_) {
    for (std::size_t i = 0; i < channel.size(); ++i) {
      counts.ports[i].read_bursts += channel[i].read_bursts;
      counts.ports[i].read_beats += channel[i].read_beats;
      counts.ports[i].write_bursts += channel[i].write_bursts;
      counts.ports[i].write_beats += channel[i].write_beats;
    }
  }
  return counts;
}

Record Profiler::add(const Command& command, Cycle now) {
  profile_.operations.push_back(
      {.offset = offset_of(command), .kind = kind_name(command), .start = now, .end = now});
  const auto* op = std::get_if<KernelOperation>(&command);
  const Unit worker = op == nullptr                   ? Unit::Dma
                      : passes_mac_array_by(op->kind) ? Unit::OutputStage
                                                      : Unit::MacArray;
  return {static_cast<std::uint32_t>(profile_.operations.size() - 1), worker};
}

void Profiler::complete(OperationProfile& record, Cycle from, Cycle now) {
  record.end = now;
  record.cycles = now - from;
  // An operation may wait while the one before it still runs. That time is not among its cycles.
  const std::uint64_t stalled =
      std::accumulate(record.stall_cycles.begin(), record.stall_cycles.end(), std::uint64_t{0});
  if (stalled > record.cycles) {
    const double share = static_cast<double>(record.cycles) / static_cast<double>(stalled);
    for (std::uint64_t& cycles : record.stall_cycles) {
      cycles = static_cast<std::uint64_t>(static_cast<double>(cycles) * share);
    }
  }
  record.main_stall = main_stall_of(record);
}

void Profiler::complete_kernel(Record record, Cycle now) {
  OperationProfile& op = (*this)[record];
  complete(op, std::exchange(last_kernel_end_, now), now);
  if (op.mac_slots == 0) return;
  const auto macs = static_cast<double>(op.macs);
  op.mac_use =
      std::min(1.0, macs / (config_.macs * parameters_.mac_rate) / static_cast<double>(op.cycles));
  op.padding_waste = std::max(0.0, 1 - macs / static_cast<double>(op.mac_slots));
}

void Profiler::complete_dma(Record record, Cycle now) {
  complete((*this)[record], (*this)[record].start, now);
}

void Profiler::append(std::vector<BusyInterval>& track, const BusyInterval& interval) {
  if (!track.empty() && track.back().offset == interval.offset) {
    if (interval.start - track.back().end <= profile_.timeline_resolution) {
      track.back().end = interval.end;
      return;
    }
    ++gaps_;
  }
  track.push_back(interval);
}

void Profiler::draw(const BusyInterval& interval) {
  append(tracks_[static_cast<std::size_t>(interval.unit)], interval);
  while (gaps_ > timeline_intervals_) coarsen();
}

void Profiler::coarsen() {
  profile_.timeline_resolution = std::max<Cycle>(1, 2 * profile_.timeline_resolution);
  gaps_ = 0;
  for (std::vector<BusyInterval>& track : tracks_) {
    for (const BusyInterval& interval : std::exchange(track, {})) append(track, interval);
  }
}

void Profiler::finish(Cycle now) {
  profile_.active_cycles = now;
  for (const std::vector<BusyInterval>& track : tracks_) {
    for (BusyInterval interval : track) {
      // Work is booked when it starts, and a fault can cut it short.
      interval.end = std::min(interval.end, now);
      if (interval.start < interval.end) profile_.timeline.push_back(interval);
    }
  }
}

}  // namespace npusim::sim
