#pragma once

#include <npusim/model/config.h>
#include <npusim/model/operation.h>
#include <npusim/model/profile.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "model/core/address_space.h"
#include "model/core/pmu.h"
#include "sim/units/parameters.h"
#include "sim/units/traffic.h"

namespace npusim::sim {

// A command's place in the Profile, and the unit whose stalls it lists.
struct Record {
  std::uint32_t index = 0;
  Unit worker = Unit::Dma;
};

// Builds the Profile of a stream as its units report.
class Profiler {
 public:
  Profiler(const NpuConfig& config, const UnitParameters& parameters,
           std::size_t timeline_intervals)
      : config_(config), parameters_(parameters), timeline_intervals_(timeline_intervals) {}

  void start();
  Record add(const Command& command, Cycle now);
  OperationProfile& operator[](Record record) { return profile_.operations[record.index]; }

  // A unit reports in the order of time. What overlaps its last interval counts once.
  void busy(Unit unit, std::uint32_t offset, Cycle start, Cycle end) {
    const auto index = static_cast<std::size_t>(unit);
    start = std::max(start, busy_until_[index]);
    if (end <= start) return;
    busy_until_[index] = end;
    profile_.busy_cycles[index] += end - start;
    if (timeline_intervals_ != 0) draw({unit, offset, start, end});
  }
  void stall(Record record, StallCause cause, Cycle cycles) {
    (*this)[record].stall_cycles[static_cast<std::size_t>(cause)] += cycles;
    stalls_[static_cast<std::size_t>(record.worker)][static_cast<std::size_t>(cause)] += cycles;
  }
  // The record is null for the command stream.
  void count(int port, AxiChannel channel, bool write, const Traffic& traffic,
             const Record* record) {
    PmuCounts::Port& counts = channels_[static_cast<std::size_t>(channel)][port];
    (write ? counts.write_bursts : counts.read_bursts) += traffic.bursts;
    (write ? counts.write_beats : counts.read_beats) += traffic.beats;
    const auto add = [&](PortTraffic& total) {
      (write ? total.write_beats : total.read_beats) += traffic.beats;
      (write ? total.write_bytes : total.read_bytes) += traffic.beats * parameters_.beat_bytes;
    };
    add(profile_.ports[port]);
    if (record != nullptr) add((*this)[*record].ports[port]);
  }
  void complete_kernel(Record record, Cycle now);
  void complete_dma(Record record, Cycle now);
  void finish(Cycle now);

  // Since the start of the stream. Active and idle cycles are left at 0.
  PmuCounts counts() const;
  Profile& profile() { return profile_; }
  const Profile& profile() const { return profile_; }

  // What the sharing out of stalls goes by. No unit's timing depends on them.
  Cycle work_end = 0;  // when a unit last finished a job or an elementwise block
  StallCause output_limit =
      StallCause::OutputStage;  // what held back the output stage's last block

 private:
  void draw(const BusyInterval& interval);
  // Joins the interval to the track's last one if the gap is small enough.
  void append(std::vector<BusyInterval>& track, const BusyInterval& interval);
  void coarsen();
  static void complete(OperationProfile& record, Cycle from, Cycle now);

  NpuConfig config_;
  const UnitParameters& parameters_;
  std::size_t timeline_intervals_;
  Profile profile_;
  Cycle last_kernel_end_ = 0;
  std::array<Cycle, kUnitCount> busy_until_ = {};
  std::array<std::array<std::uint64_t, kStallCauseCount>, kUnitCount> stalls_ = {};
  std::array<std::vector<BusyInterval>, kUnitCount> tracks_;
  decltype(PmuCounts::channels) channels_ = {};
  std::size_t gaps_ = 0;  // intervals that are not the first of their unit and command
};

// Shares out a unit's idle time among the things that it waited for, earliest first.
class IdleTime {
 public:
  IdleTime(Profiler& profiler, Record record, Cycle from, Cycle to)
      : profiler_(profiler), record_(record), from_(from), to_(to) {}

  IdleTime& until(Cycle time, StallCause cause) {
    time = std::min(time, to_);
    if (time > from_) {
      profiler_.stall(record_, cause, time - from_);
      from_ = time;
    }
    return *this;
  }
  void rest(StallCause cause) { until(to_, cause); }

 private:
  Profiler& profiler_;
  Record record_;
  Cycle from_;
  Cycle to_;
};

}  // namespace npusim::sim
