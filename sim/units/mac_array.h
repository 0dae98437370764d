#pragma once

#include "sim/units/channels.h"
#include "sim/units/data_mover.h"
#include "sim/units/weight_decoder.h"

namespace npusim::sim {

// Sums each job's input and weights into an accumulator buffer. Elementwise operations pass it by.
class MacArray final : public UnitModule {
 public:
  QueueIn<KernelTask*> tasks{"tasks"};
  QueueIn<InputBuffer> inputs{"inputs"};
  sc_core::sc_port<WeightSupply> weights{"weights"};
  QueueOut<Block*> accumulators{"accumulators"};

  MacArray(const sc_core::sc_module_name& name, const UnitSetting& setting, DataMover& data)
      : UnitModule(name, Unit::MacArray, setting), data_(data) {}

  void reset() override { state_ = {}; }
  void step(Cycle now) override;
  void probe(Cycle now, Probes& probes) const override;

 private:
  bool start_job(Cycle now);
  void end_job(Cycle now);

  struct State {
    KernelTask* task = nullptr;  // null between operations
    Job job;
    InputBuffer* input = nullptr;  // null between jobs
    UnitState waits = UnitState::Idle;
  };

  DataMover& data_;
  State state_;
};

}  // namespace npusim::sim
