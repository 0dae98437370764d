// What passes through the channels. The sequencer owns each task until it has been retired, and the
// DataMover owns the blocks.
#pragma once

#include <npusim/model/operation.h>

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "model/core/weight_source.h"
#include "model/datapath/datapath.h"
#include "sim/units/job_plan.h"
#include "sim/units/operands.h"
#include "sim/units/profiler.h"

namespace npusim::sim {

// When the sequencer's waits last let go of the stream, and when it issued a command.
struct IssueTimes {
  Cycle kernel_wait = 0;
  Cycle dma_wait = 0;
  Cycle issued = 0;

  IdleTime& explain(IdleTime& idle) const {
    return idle.until(kernel_wait, StallCause::KernelWait)
        .until(dma_wait, StallCause::DmaWait)
        .until(issued, StallCause::CommandFetch);
  }
};

// A command in flight, with its memory and its place in the profile.
struct Issued {
  Command command;
  Operands operands;
  Record record;
};

struct IssuedKernel : Issued {
  Kernel kernel;
  WeightStreams streams;
  std::optional<UndefinedResult> undefined;

  const KernelOperation& op() const { return *std::get_if<KernelOperation>(&command); }
};

// One kernel operation, or a chain of them. The first decides the jobs. The output stage applies
// the others to each of its blocks, and the last is the one that writes.
struct KernelTask {
  std::array<IssuedKernel, kMaxChainLength> slots;
  std::size_t length = 0;
  std::unique_ptr<JobPlan> plan;
  std::uint64_t sequence = 0;  // how many commands were issued before it
  IssueTimes times;

  std::span<IssuedKernel> members() { return {slots.data(), length}; }
  IssuedKernel& head() { return slots[0]; }
  IssuedKernel& tail() { return slots[length - 1]; }
  const KernelOperation& op() const { return slots[0].op(); }
  Record record() const { return slots[0].record; }
  bool elementwise() const { return passes_mac_array_by(op().kind); }
};

struct DmaTask : Issued {
  Cycle issued = 0;
  std::uint64_t sequence = 0;

  const DmaOperation& dma() const { return *std::get_if<DmaOperation>(&command); }
};

// An input buffer, from the time at which its filling is certain until its last use.
struct InputBuffer {
  Cycle unblocked = 0;  // when the previous operation stopped holding it back
  Cycle ready = 0;
  Block* block = nullptr;  // the gathered block, if this is the last of its inputs
};

}  // namespace npusim::sim
