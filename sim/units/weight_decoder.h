#pragma once

#include "sim/units/channels.h"
#include "sim/units/prefetcher.h"

namespace npusim::sim {

// The decoder's side of the channel to the MAC array. Weights pass a step at a time, so the two
// move in lockstep, and a job takes as long as the slower of them and of the memory.
class WeightSupply : public virtual sc_core::sc_interface {
 public:
  // Jobs must come in order. `cycles` is what the job takes if its weights are there in time.
  virtual void begin_job(const KernelTask& task, const MacCost& cost, Cycle cycles) = 0;
  // Returns true when the job has ended. Until then the caller is woken when it should call again.
  virtual bool advance(Cycle now) = 0;
  virtual UnitState state(Cycle now, Probes& probes) const = 0;
};

// Reads an operation's encoded weights once for each position, ahead by its buffer, and expands
// them for the MAC array.
class WeightDecoder final : public UnitModule, public WeightSupply {
 public:
  QueueIn<KernelTask*> tasks{"tasks"};
  BusPort bus{"bus"};
  sc_core::sc_export<WeightSupply> weights{"weights"};

  WeightDecoder(const sc_core::sc_module_name& name, const UnitSetting& setting)
      : UnitModule(name, Unit::WeightDecoder, setting) {
    weights.bind(*this);
  }

  void reset() override;
  void step(Cycle now) override;
  void probe(Cycle now, Probes& probes) const override;

  void register_port(sc_core::sc_port_base& port, const char* /*interface*/) override {
    consumer_ = dynamic_cast<const UnitModule*>(port.get_parent_object());
  }
  void begin_job(const KernelTask& task, const MacCost& cost, Cycle cycles) override;
  bool advance(Cycle now) override;
  UnitState state(Cycle now, Probes& probes) const override { return stream_.state(now, probes); }

 private:
  struct State {
    // What is left of one position's weights. Compression is taken to be even throughout.
    std::uint64_t steps_left = 0;
    std::uint64_t bytes_left = 0;

    const KernelTask* task = nullptr;  // null between jobs
    PacedWork work;
    Cycle decoder_cycles = 0;
    Cycle alone = 0;  // the part of the work that is left in which the MAC array waits
  };

  const UnitModule* consumer_ = nullptr;
  Prefetcher stream_;
  State state_;
};

}  // namespace npusim::sim
