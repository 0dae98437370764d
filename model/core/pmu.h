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
  // The same by the channel that PMCAXI_CHAN can select, which is numbered as AxiChannel is.
  std::array<std::array<Port, 2>, 10> channels = {};
};

// The total of a reg::PmuEvent; 0 for an event that is not modelled.
std::uint64_t count_of_event(const PmuCounts& counts, std::uint32_t type);

inline constexpr int kMaxPmuEventCounters = 8;

// How a family's monitor differs from that of <npusim/model/registers.h>.
struct PmuLayout {
  std::uint32_t displacement = 0;  // of all its registers
  int event_counters = 0;
  // The total of the event that a PMEVTYPER value selects.
  std::uint64_t (*count_of)(const PmuCounts& counts, std::uint32_t type) = nullptr;
};

// The performance monitor's registers: a 48-bit cycle counter and some 32-bit event counters. They
// move only when a device reports that time has passed, so in fast mode they hold their values.
class Pmu {
 public:
  explicit Pmu(const PmuLayout& layout) : layout_(&layout) {}

  std::uint32_t read(std::uint32_t offset) const;
  // The value has passed the register's mask.
  void write(std::uint32_t offset, std::uint32_t value);

  bool enabled() const { return (control_ & reg::pmcr::kEnable) != 0; }
  // NPU_OP_PMU_MASK, which acts only if PMCR allows it.
  void mask(std::uint16_t parameter);
  // Counts what happened between two totals, all of it while active or all of it while idle.
  // Returns whether a counter overflowed that asks for an interrupt.
  bool count(const PmuCounts& before, const PmuCounts& after);

 private:
  bool is_event_counter(std::uint32_t offset) const;
  bool is_event_type(std::uint32_t offset) const;
  std::uint64_t happened(std::uint32_t event, const PmuCounts& before,
                         const PmuCounts& after) const;
  PmuCounts on_selected_channel(PmuCounts counts) const;
  void write_control(std::uint32_t value);
  bool cycle_counter_runs(const PmuCounts& before, const PmuCounts& after);

  const PmuLayout* layout_;
  std::uint32_t control_ = 0;
  // These three have a bit for each counter.
  std::uint32_t enables_ = 0;
  std::uint32_t overflows_ = 0;
  std::uint32_t interrupts_ = 0;

  std::uint64_t cycles_ = 0;
  std::uint32_t cycle_events_ = 0;  // PMCCNTR_CFG
  bool cycles_started_ = true;
  std::uint32_t axi_channel_ = 0;
  std::array<std::uint32_t, kMaxPmuEventCounters> counters_ = {};
  std::array<std::uint32_t, kMaxPmuEventCounters> events_ = {};
};

}  // namespace npusim
