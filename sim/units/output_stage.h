#pragma once

#include "sim/units/channels.h"
#include "sim/units/data_mover.h"
#include "sim/units/prefetcher.h"

namespace npusim::sim {

// Applies bias, scale and activation (the lookup table too) to accumulated blocks, computes
// elementwise operations, and writes the results. It retires an operation when its last block is
// in memory.
class OutputStage final : public UnitModule {
 public:
  QueueIn<KernelTask*> tasks{"tasks"};
  QueueIn<Block*> accumulators{"accumulators"};
  QueueIn<InputBuffer> elementwise_inputs{"elementwise_inputs"};
  CountOut blocks_drained{"blocks_drained"};
  CountOut blocks_written{"blocks_written"};
  CountOut kernels_retired{"kernels_retired"};
  BusPort bus{"bus"};

  OutputStage(const sc_core::sc_module_name& name, const UnitSetting& setting, DataMover& data)
      : UnitModule(name, Unit::OutputStage, setting), data_(data) {}

  void reset() override;
  void step(Cycle now) override;
  void probe(Cycle now, Probes& probes) const override;

 private:
  // A block from the start of its work until it is in memory.
  struct Write {
    KernelTask* task = nullptr;
    Block* block = nullptr;
    bool ends_block = false;  // it is a whole block, or the last strip of one
    bool last = false;        // of its operation
    Transfer transfer;
    std::uint64_t unbuffered_bytes = 0;  // that must have left before the block can end
    Cycle ended = kNever;
  };

  bool start_block(Cycle now);
  Block* take_elementwise_input(const KernelTask& task, Cycle now);
  std::uint64_t scale_bytes_for(const KernelTask& task, const Box& box);
  void start_write(Write& write, Cycle now);
  bool work_on(Write& write, Cycle now);
  void end_block(Write& write, Cycle now);
  void land_writes(Cycle now);

  struct State {
    std::size_t tasks_seen = 0;          // of those in the queue: their scale records are on order
    std::uint64_t blocks_started = 0;    // of this operation
    std::uint64_t scale_bytes = 0;       // of each of its positions
    std::uint64_t scale_bytes_done = 0;  // of this position
    Write* current = nullptr;            // null between blocks
    PacedWork work;
    Cycle computed = 0;  // the end of its last pass
    UnitState waits = UnitState::Idle;
    std::uint32_t offset = 0;
  };

  DataMover& data_;
  Prefetcher scales_;
  BoundedQueue<Write> writes_;
  RunList runs_;
  State state_;
};

}  // namespace npusim::sim
