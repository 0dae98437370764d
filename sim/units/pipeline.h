#pragma once

#include <npusim/sim/timed_device.h>

#include <functional>
#include <memory>
#include <optional>

#include "sim/units/dma_engine.h"
#include "sim/units/input_fetch.h"
#include "sim/units/mac_array.h"
#include "sim/units/output_stage.h"
#include "sim/units/sequencer.h"

namespace npusim::sim {

// The netlist: the units, their channels and the ports. They become children of the module that is
// under construction.
//
//               +-> dma -----------------------------------------------+
//   sequencer --+-> weight_decoder --+                                 +-> axi0, axi1
//               +-> input_fetch -----+-> mac_array --> output_stage ---+
//                                    +---- elementwise -----^
class Pipeline {
 public:
  using PortMaker =
      std::function<std::unique_ptr<MemoryPort>(const char* name, int index, const UnitSetting&)>;
  // All that it refers to must outlive the pipeline.
  struct Surroundings {
    BackDoor& memory;
    const std::vector<DeviceObserver*>& observers;
    PortMaker make_port;
    bool memory_may_wait = false;
  };

  Pipeline(const NpuConfig& config, const TimedOptions& options, const Surroundings& surroundings);

  // For the streams that start from now on. The design still applies.
  void set_parameters(const UnitParameters& parameters);
  const UnitParameters& parameters() const { return parameters_; }
  UnitClock& clock() { return clock_; }
  StreamControl& control() { return sequencer_.control(); }

  // Makes the present time cycle 0 of a stream, which runs once the clock does.
  void start(const System& system, const sc_core::sc_time& period, const StreamSetup& setup,
             bool resume);
  // Why the clock has halted, if for a reason. An exception other than a DeviceFault ends the
  // stream as Interrupted, and is left in `exception`.
  std::optional<StreamEvent> take_event(std::exception_ptr& exception);
  // For the process that is sensitive to the clock's expired().
  void expire();
  // Drops the stream, and the SET registers.
  void reset();

  std::uint32_t read_offset() const { return sequencer_.read_offset(); }
  std::optional<bool> result_flag() const { return data_.result_flag(); }
  const Profiler& profiler() const { return profiler_; }
  // The units and the ports, each with its name.
  std::vector<std::pair<const char*, const Probed*>> probed() const;

 private:
  void connect();
  void set_routes(const System& system, const StreamSetup& setup);
  StreamEvent failure_event(const std::exception_ptr& failure, std::exception_ptr& exception) const;

  NpuConfig config_;
  Design design_;
  UnitParameters next_parameters_;
  UnitParameters parameters_;
  UnitClock clock_{"clock"};
  Profiler profiler_;
  UnitSetting setting_;
  std::array<std::unique_ptr<MemoryPort>, 2> ports_;
  BusSwitch bus_;
  DataMover data_;
  bool expired_ = false;

  Sequencer sequencer_;
  DmaEngine dma_;
  InputFetch input_fetch_;
  WeightDecoder weight_decoder_;
  MacArray mac_array_;
  OutputStage output_stage_;
  std::array<UnitModule*, kUnitCount> units_ = {&sequencer_,      &dma_,       &input_fetch_,
                                                &weight_decoder_, &mac_array_, &output_stage_};

  Queue<DmaTask*> dma_tasks_{"dma_tasks"};
  Queue<KernelTask*> input_tasks_{"input_tasks"};
  Queue<KernelTask*> weight_tasks_{"weight_tasks"};
  Queue<KernelTask*> mac_tasks_{"mac_tasks"};
  Queue<KernelTask*> output_tasks_{"output_tasks"};
  Queue<InputBuffer> mac_inputs_{"mac_inputs"};
  Queue<InputBuffer> elementwise_inputs_{"elementwise_inputs"};
  Queue<Block*> accumulators_{"accumulators"};
  Counter blocks_drained_{"blocks_drained"};
  Counter blocks_written_{"blocks_written"};
  Counter kernels_retired_{"kernels_retired"};
  Counter dmas_retired_{"dmas_retired"};
};

}  // namespace npusim::sim
