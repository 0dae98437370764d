#pragma once

#include <npusim/model/profile.h>
#include <npusim/model/registers.h>

#include <array>
#include <cstdint>

namespace npusim {

// How often each modelled event has happened.
struct PmuCounts {
  std::uint64_t active_cycles = 0;
  std::uint64_t idle_cycles = 0;
  std::array<std::uint64_t, kUnitCount> busy_cycles = {};
  // Of the MAC array, and of the output stage in elementwise operations.
  std::array<std::uint64_t, kStallCauseCount> mac_stalls = {};
  std::array<std::uint64_t, kStallCauseCount> output_stalls = {};
  struct Port {
    std::uint64_t read_bursts = 0;
    std::uint64_t read_beats = 0;
    std::uint64_t write_bursts = 0;
    std::uint64_t write_beats = 0;
  };
  std::array<Port, 2> ports = {};

  // 0 for an event that is not modelled.
  std::uint64_t of(reg::PmuEvent event) const;
};

// The performance monitor's registers: a 48-bit cycle counter and four 32-bit event counters. They
// move only when a device reports that time has passed, so in fast mode they hold their values.
class Pmu {
 public:
  static bool owns(std::uint32_t offset);
  std::uint32_t read(std::uint32_t offset) const;
  void write(std::uint32_t offset, std::uint32_t value);

  bool enabled() const { return (control_ & reg::pmcr::kEnable) != 0; }
  // NPU_OP_PMU_MASK, which acts only if PMCR allows it.
  void mask(std::uint16_t parameter);
  // Counts what happened between two totals, all of it while active or all of it while idle.
  // Returns whether a counter overflowed that asks for an interrupt.
  bool count(const PmuCounts& before, const PmuCounts& after);

 private:
  void write_control(std::uint32_t value);
  bool cycle_counter_runs(const PmuCounts& before, const PmuCounts& after);

  std::uint32_t control_ = 0;
  // These three have a bit for each counter.
  std::uint32_t enables_ = 0;
  std::uint32_t overflows_ = 0;
  std::uint32_t interrupts_ = 0;

  std::uint64_t cycles_ = 0;
  std::uint32_t cycle_events_ = 0;  // PMCCNTR_CFG
  bool cycles_started_ = true;
  std::uint32_t axi_channel_ = 0;
  std::array<std::uint32_t, reg::kPmuEventCounters> counters_ = {};
  std::array<std::uint32_t, reg::kPmuEventCounters> events_ = {};
};

}  // namespace npusim
