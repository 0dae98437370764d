#pragma once

#include <npusim/model/device.h>

#include <memory>
#include <vector>

#include "model/datapath/datapath.h"
#include "sim/units/machine.h"
#include "sim/units/stages.h"

namespace npusim::sim {

// Moves and computes the actual data. The units keep time, and call this at the cycle at which a
// block moves or changes.
class DataMover {
 public:
  DataMover(const NpuConfig& config, Bus& bus, std::shared_ptr<Stages> stages,
            const std::vector<DeviceObserver*>& observers);

  // Takes back the blocks that a faulted stream left in the pipeline.
  void reset();
  // The command of the last call, which is the one to blame if that threw.
  const Command* current() const { return current_; }

  // Both resolve every operand, so that a bad command faults before it starts.
  void prepare(KernelTask& task);
  void prepare(DmaTask& task);

  Block& gather(KernelTask& task, const Box& box);
  void accumulate(KernelTask& task, Block& block);
  void finish(KernelTask& task, Block& block);
  // Gives the block back.
  void scatter(KernelTask& task, Block& block);
  void transfer(DmaTask& task, std::uint64_t first, std::uint64_t count);

  void complete(const KernelTask& task) const;
  void complete(const DmaTask& task) const;

 private:
  // Binds the task again if memory has withdrawn its pointers.
  void refresh(KernelTask& task);
  void bind(KernelTask& task);

  Bus& bus_;
  std::shared_ptr<Stages> stages_;
  const std::vector<DeviceObserver*>& observers_;
  Datapath datapath_;
  std::vector<std::unique_ptr<Block>> blocks_;
  std::vector<Block*> free_blocks_;
  const Command* current_ = nullptr;
};

}  // namespace npusim::sim
