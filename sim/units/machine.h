// What the units share: the commands in flight, the buffers between them, and the ports.
#pragma once

#include <npusim/model/device.h>
#include <npusim/model/profile.h>

#include <array>
#include <cstdint>
#include <memory>
#include <optional>

#include "model/core/family.h"
#include "model/datapath/datapath.h"
#include "sim/units/agenda.h"
#include "sim/units/bounded_queue.h"
#include "sim/units/bus.h"
#include "sim/units/channel.h"
#include "sim/units/job_plan.h"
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

// A kernel operation in flight.
struct KernelTask {
  Command command;
  Operands operands;
  Kernel kernel;
  std::unique_ptr<JobPlan> plan;
  std::uint64_t sequence = 0;  // how many commands were issued before it
  Record record;
  IssueTimes times;
  std::uint64_t weight_bytes = 0;  // of one position
  std::uint64_t scale_bytes = 0;

  std::uint64_t blocks_unwritten = 0;
  bool left_shram = false;  // the output stage has taken its last block
  std::optional<UndefinedResult> undefined;

  const KernelOperation& op() const { return *std::get_if<KernelOperation>(&command); }
  bool elementwise() const { return is_elementwise(op().kind); }
};

struct DmaTask {
  Command command;
  Operands operands;
  Record record;
  Cycle issued = 0;
  std::uint64_t sequence = 0;

  const DmaOperation& dma() const { return *std::get_if<DmaOperation>(&command); }
};

// An input buffer, from the request of its data until its last use.
struct InputBuffer {
  KernelTask* task = nullptr;
  Cycle unblocked = 0;  // when the previous operation stopped holding it back
  Cycle ready = 0;
  std::optional<Box> to_gather;  // the block that it completes, until that is gathered
  Block* block = nullptr;        // and from then on
};

// An accumulator buffer, from a block's first job until the output stage has drained it.
struct AccumulatorBuffer {
  Block* block = nullptr;  // null while the MAC array works on it
};

struct Machine {
  Machine(const NpuConfig& npu, std::size_t timeline_intervals)
      : config(npu), family(family_of(npu)), profiler(npu, timeline_intervals) {}

  // Empties the queues and the profile for a new stream.
  void reset() {
    profiler.start();
    agenda = {};
    kernels.clear();
    kernels_retired = 0;
    dmas.clear();
    inputs.clear();
    accumulators.clear();
    input_held = false;
    work_end = 0;
    output_limit = StallCause::OutputStage;
  }

  // Kernel operations are numbered from the start of the stream. Null if not issued yet or retired.
  KernelTask* kernel(std::uint64_t number) {
    const std::uint64_t index = number - kernels_retired;
    return index < kernels.size() ? &kernels[index] : nullptr;
  }
  const Channel& channel(const Region& region) const { return channels[region.index]; }
  // Whether the task's `index`th input buffer is filled. If not yet, `unit` wakes when it is.
  bool input_ready(const KernelTask& task, std::size_t index, Unit unit, Cycle now) {
    if (index >= inputs.size() || inputs[index].task != &task) return false;
    if (inputs[index].ready <= now && !inputs[index].to_gather) return true;
    agenda.wake(unit, std::max(now, inputs[index].ready));
    return false;
  }

  NpuConfig config;
  const Family& family;
  UnitParameters parameters;
  Profiler profiler;
  Agenda agenda;

  std::array<AxiPort, 2> ports;
  std::array<Channel, kRegionCount> channels;
  Channel command_channel;

  BoundedQueue<KernelTask, kKernelQueueDepth> kernels;
  std::uint64_t kernels_retired = 0;
  BoundedQueue<DmaTask, 2> dmas;
  BoundedQueue<InputBuffer, kInputBuffers> inputs;
  BoundedQueue<AccumulatorBuffer, kAccumulatorBuffers> accumulators;

  bool input_held = false;  // the next job waits for the operation before
  // When a unit last finished a job or an elementwise block. Stalls are counted from here.
  Cycle work_end = 0;
  // What held the output stage back on its last block.
  StallCause output_limit = StallCause::OutputStage;
};

}  // namespace npusim::sim
