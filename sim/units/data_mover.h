#pragma once

#include <npusim/model/device.h>

#include <memory>
#include <optional>
#include <vector>

#include "model/datapath/datapath.h"
#include "sim/units/stages.h"
#include "sim/units/tasks.h"

namespace npusim::sim {

// Moves and computes the actual data. The units keep time, and call this at the cycle at which a
// block moves or changes. With bursts it works on the staging buffers that they fill and empty.
class DataMover {
 public:
  DataMover(const NpuConfig& config, const UnitParameters& parameters, BackDoor& memory,
            bool by_bursts, std::shared_ptr<Stages> stages,
            const std::vector<DeviceObserver*>& observers);

  // Takes back the blocks that a faulted stream left in the pipeline.
  void reset();
  // For a reset of the NPU.
  void forget() { datapath_.reset(); }
  std::optional<bool> result_flag() const { return datapath_.result_flag(); }
  // The command of the last call, which is the one to blame if that threw.
  const Command* current() const { return current_; }

  void open(Operands& operands) { operands.reset(memory_, by_bursts_); }
  // Opens the operands, and finds out which constants are missing.
  void open(IssuedKernel& member);
  // Both resolve every operand, so that a bad command faults before it starts.
  void prepare(IssuedKernel& member);
  void prepare(DmaTask& task);

  // A block stays the caller's until it is released.
  Block& gather(KernelTask& task, const Box& box);
  // The MAC array's part.
  void accumulate(KernelTask& task, Block& block);
  // The output stage's.
  void finish(KernelTask& task, Block& block);
  void scatter(KernelTask& task, Block& block);
  void release(Block& block) { free_blocks_.push_back(&block); }
  void transfer(DmaTask& task, std::uint64_t first, std::uint64_t count);

  void complete(KernelTask& task) const;
  void complete(const DmaTask& task) const;

 private:
  // Binds the task again if memory has withdrawn its pointers. False if no data is to move.
  bool refresh(KernelTask& task);
  void gather(IssuedKernel& member, const Box& box, Block& block);
  void scatter(IssuedKernel& member, Block& block);

  const UnitParameters& parameters_;
  BackDoor& memory_;
  bool by_bursts_;
  std::shared_ptr<Stages> stages_;
  const std::vector<DeviceObserver*>& observers_;
  Datapath datapath_;
  std::vector<std::unique_ptr<Block>> blocks_;
  std::vector<Block*> free_blocks_;
  const Command* current_ = nullptr;
};

}  // namespace npusim::sim
