#pragma once

#include <npusim/sim/timed_device.h>

#include <optional>

#include "model/core/pmu.h"
#include "sim/units/dma_engine.h"
#include "sim/units/input_fetch.h"
#include "sim/units/mac_array.h"
#include "sim/units/sequencer.h"

namespace npusim::sim {

// The NPU's units, running side by side. Each is a state machine that says when it next has
// something to do, and run_until() steps them in the order of those times. A step costs far less
// than a switch between SystemC processes, and ties always break the same way.
class Pipeline {
 public:
  // The bus and the observers must outlive it.
  Pipeline(const NpuConfig& config, System system, const TimedOptions& options, Bus& bus,
           const std::vector<DeviceObserver*>& observers);

  // For the streams that start from now on.
  void set_parameters(const UnitParameters& parameters) { next_parameters_ = parameters; }
  void set_system(const System& system) { system_ = system; }
  StreamControl& control() { return control_; }

  // Time starts again at 0, with idle ports.
  void start(const StreamSetup& setup, bool resume);
  // Runs the units through cycle `horizon`, or until the host's side has something to do.
  std::optional<StreamEvent> run_until(Cycle horizon);
  // Ends the stream at once, at the command whose data was last being moved.
  StreamEvent abort(const Fault& fault);
  void reset_registers() { sequencer_.reset_registers(); }

  Cycle now() const { return now_; }
  Cycle next_step() const;
  std::uint32_t read_offset() const { return sequencer_.read_offset(); }
  // Since the start of the stream. Active and idle cycles are left at 0.
  PmuCounts counts() const;
  const Profile& profile() const { return machine_.profiler.profile(); }

 private:
  Channel channel(const StreamSetup& setup, int limit_index);
  std::optional<StreamEvent> step_units(Cycle horizon);
  void step(Unit unit);
  const Command* oldest_command();
  void update_traffic();

  System system_;
  UnitParameters next_parameters_;
  StreamControl control_;
  Machine machine_;
  DataMover data_;
  DmaEngine dma_;
  InputFetch input_;
  WeightDecoder decoder_;
  MacArray mac_;
  OutputStage output_;
  Sequencer sequencer_;
  Cycle now_ = 0;
};

}  // namespace npusim::sim
