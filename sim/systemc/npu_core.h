#pragma once

#include <npusim/sim/timed_device.h>

#include <exception>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "model/core/register_file.h"
#include "sim/units/pipeline.h"

namespace npusim::sim {

// The NPU's control block: the register file, and the process that starts and ends streams and
// keeps the PMU in time with the units. Both the module and the timed device are built around it.
class NpuCore final : public sc_core::sc_module {
 public:
  // What the surroundings want to know, and say. Each may be empty.
  struct Hooks {
    std::function<void()> on_stream_start;
    // The stream has ended, or was reset.
    std::function<void()> on_stream_over;
    // A stream or the PMU has raised the IRQ.
    std::function<void()> on_irq;
    // The latest time that the units may reach before the kernel's does.
    std::function<sc_core::sc_time()> horizon;
  };
  struct Options {
    // Whether the stream holds still after raising the IRQ, until it is kicked.
    bool pauses_at_irq = false;
    // Whether a cycle is one tick of the kernel, for a caller that never sees the kernel's time.
    bool counts_in_ticks = false;
  };

  // `setup` is where it puts each stream's registers. All that it refers to must outlive it.
  NpuCore(const sc_core::sc_module_name& name, const NpuConfig& config, const System& system,
          Pipeline& pipeline, StreamSetup& setup, const std::vector<DeviceObserver*>& observers,
          const Options& options, Hooks hooks);

  const RegisterFile& registers() const { return registers_; }
  std::uint32_t read(std::uint32_t offset);
  // Without any effect.
  std::uint32_t peek(std::uint32_t offset) const;
  void write(std::uint32_t offset, std::uint32_t value);
  void hold_in_reset(bool held);
  const sc_core::sc_event& irq_changed() const { return irq_changed_; }

  // For the streams that start from now on. Throws Error.
  void set_system(const System& system);
  // These are the present or last stream's.
  const System& system() const { return system_; }
  const sc_core::sc_time& period() const { return period_; }

  // Makes the process look for work in the next delta cycle.
  void kick();
  // An exception, other than a DeviceFault, that ended a stream.
  std::exception_ptr take_exception() { return std::exchange(exception_, nullptr); }

 private:
  enum class State { Idle, Streaming, Paused };

  SC_HAS_PROCESS(NpuCore);
  void run();
  void expire();
  void watch_pmu();
  void take_requests();
  void apply(const StreamEvent& event);
  void raised_irq();
  void use_next_system();
  sc_core::sc_time horizon() const;
  bool pmu_may_interrupt() const;
  void update_pmu();
  void update_irq();

  Pipeline& pipeline_;
  UnitClock& clock_;
  StreamSetup& setup_;
  const std::vector<DeviceObserver*>& observers_;
  Options options_;
  Hooks hooks_;
  RegisterFile registers_;
  System system_;
  std::optional<System> next_system_;
  sc_core::sc_time period_;

  // Register writes only leave requests, since a unit may be inside a memory's wait().
  bool reset_requested_ = false;
  RegisterFile::Request start_request_ = RegisterFile::Request::None;
  bool in_reset_ = false;
  State state_ = State::Idle;
  PmuCounts counted_;            // what the PMU has been told of this stream
  sc_core::sc_time idle_since_;  // as far as it has not been told
  bool irq_level_ = false;
  std::exception_ptr exception_;
  sc_core::sc_event kick_;
  sc_core::sc_event pmu_watch_;
  sc_core::sc_event irq_changed_;
};

}  // namespace npusim::sim
