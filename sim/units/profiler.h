#pragma once

#include <npusim/model/config.h>
#include <npusim/model/operation.h>
#include <npusim/model/profile.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "sim/units/parameters.h"

namespace npusim::sim {

// A command's place in the Profile, and the unit whose stalls it lists.
struct Record {
  std::uint32_t index = 0;
  Unit worker = Unit::Dma;
};

// Builds the Profile of a stream as its units report.
class Profiler {
 public:
  Profiler(const NpuConfig& config, std::size_t timeline_intervals)
      : config_(config), timeline_intervals_(timeline_intervals) {}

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
  void complete_kernel(Record record, Cycle now);
  void complete_dma(Record record, Cycle now);
  void finish(Cycle now);

  const std::array<std::uint64_t, kStallCauseCount>& stalls(Unit worker) const {
    return stalls_[static_cast<std::size_t>(worker)];
  }
  Profile& profile() { return profile_; }
  const Profile& profile() const { return profile_; }

 private:
  void draw(const BusyInterval& interval);
  // Joins the interval to the track's last one if the gap is small enough.
  void append(std::vector<BusyInterval>& track, const BusyInterval& interval);
  void coarsen();
  void complete(OperationProfile& record, Cycle from, Cycle now) const;

  NpuConfig config_;
  std::size_t timeline_intervals_;
  Profile profile_;
  Cycle last_kernel_end_ = 0;
  std::array<Cycle, kUnitCount> busy_until_ = {};
  std::array<std::array<std::uint64_t, kStallCauseCount>, kUnitCount> stalls_ = {};
  std::array<std::vector<BusyInterval>, kUnitCount> tracks_;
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
