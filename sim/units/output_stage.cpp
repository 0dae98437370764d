#include "sim/units/output_stage.h"

#include <algorithm>
#include <utility>

#include "sim/units/weight_decoder.h"

namespace npusim::sim {

void OutputStage::reset() {
  scales_.reset(machine_.parameters.scale_buffer_bytes);
  writes_.clear();
  state_ = {};
}

void OutputStage::begin(KernelTask& task, Cycle now) {
  const Sequence scales = sequence_of(machine_, task, &WeightStream::scales);
  task.scale_bytes = scales.bytes() / task.plan->positions();
  scales_.add(now, scales);
}

void OutputStage::step(Cycle now) {
  if (state_.block != nullptr && now >= state_.pass_end) {
    KernelTask& task = *machine_.kernel(state_.task);
    scales_.release(now);
    if (state_.work.done()) {
      end_block(task, now);
    } else {
      run_pass(task, now);
    }
  }
  land_writes(now);
  if (state_.block == nullptr) {
    KernelTask* task = machine_.kernel(state_.task);
    if (task == nullptr || !start_block(*task, now)) return;
    run_pass(*task, now);
  }
  machine_.agenda.work(Unit::OutputStage, state_.pass_end);
}

void OutputStage::land_writes(Cycle now) {
  for (; !writes_.empty(); writes_.pop()) {
    if (writes_.front().done > now)
      return machine_.agenda.wake(Unit::OutputStage, writes_.front().done);
    KernelTask& task = machine_.kernels.front();
    data_.scatter(task, *writes_.front().block);
    --task.blocks_unwritten;
    if (machine_.input_held) machine_.agenda.wake(Unit::InputFetch, now);
    if (task.blocks_unwritten != 0) continue;

    machine_.profiler.complete_kernel(task.record, now);
    data_.complete(task);
    machine_.kernels.pop();
    ++machine_.kernels_retired;
    machine_.agenda.wake(Unit::Sequencer, now);
  }
}

bool OutputStage::start_block(KernelTask& task, Cycle now) {
  if (writes_.full()) return false;
  if (task.elementwise()) {
    if (!machine_.input_ready(task, 0, Unit::OutputStage, now)) return false;
    const InputBuffer& input = machine_.inputs.front();
    state_.block = input.block;
    IdleTime idle(machine_.profiler, task.record, machine_.work_end, now);
    task.times.explain(idle)
        .until(input.unblocked, StallCause::BlockDependency)
        .until(input.ready, StallCause::InputRead)
        .rest(writes_.empty() ? StallCause::OutputStage : StallCause::OutputWrite);
  } else {
    if (machine_.accumulators.empty()) return false;
    state_.block = machine_.accumulators.front().block;
    if (state_.block == nullptr) return false;
  }

  const KernelOperation& op = task.op();
  const Box& box = state_.block->box;
  OperationProfile& record = machine_.profiler[task.record];
  state_.work = {task.plan->output_cycles(box), scale_bytes_for(task, box)};
  if (task.elementwise()) record.busy_cycles += state_.work.cycles;
  machine_.output_limit = StallCause::OutputStage;

  // The block streams out while it is computed, so its write is booked from its start.
  const Channel& channel = machine_.channel(op.ofm.region);
  const Traffic traffic =
      write_traffic(channel.shape, op.ofm, box, machine_.parameters.write_group_channels);
  const Transfer transfer = channel.write(now, traffic, record);
  state_.write_latency = channel.port->write_latency();
  state_.written = transfer.done;
  state_.buffered = transfer.before_last(machine_.parameters.output_buffer_bytes,
                                         box.elements() * element_bytes(op.ofm.type)) -
                    state_.write_latency;
  return true;
}

std::uint64_t OutputStage::scale_bytes_for(const KernelTask& task, const Box& box) {
  if (task.scale_bytes == 0) return 0;
  const std::uint64_t before = box.c == 0 ? 0 : state_.scale_bytes_done;
  state_.scale_bytes_done = task.scale_bytes * (box.c + box.depth) / task.op().ofm.shape.depth;
  return state_.scale_bytes_done - before;
}

void OutputStage::run_pass(const KernelTask& task, Cycle now) {
  const Pass pass = scales_.take(now, state_.work);
  if (pass.start > now) machine_.output_limit = StallCause::WeightRead;
  machine_.profiler.busy(Unit::OutputStage, task.op().offset, pass.start, pass.end);
  state_.pass_end = pass.end;
  if (state_.work.done() && state_.buffered > pass.end) {
    state_.pass_end = state_.buffered;
    machine_.output_limit = StallCause::OutputWrite;
    if (task.elementwise()) {
      machine_.profiler.stall(task.record, StallCause::OutputWrite, state_.buffered - pass.end);
    }
  }
}

void OutputStage::end_block(KernelTask& task, Cycle now) {
  Block& block = *std::exchange(state_.block, nullptr);
  if (task.elementwise()) {
    data_.accumulate(task, block);
    machine_.inputs.pop();
    machine_.work_end = now;
    machine_.agenda.wake(Unit::InputFetch, now);
  } else {
    machine_.accumulators.pop();
  }
  data_.finish(task, block);
  if (!machine_.inputs.empty()) machine_.agenda.offer(Unit::MacArray, now);

  // The last result leaves in the cycle after the block ends, and is then a write's latency away.
  writes_.push() = {&block, std::max(state_.written, now + state_.write_latency + 1)};
  if (writes_.full()) machine_.output_limit = StallCause::OutputWrite;
  if (++state_.blocks_done < task.plan->blocks()) return;
  task.left_shram = true;
  state_ = {.task = state_.task + 1};
  if (machine_.input_held) machine_.agenda.wake(Unit::InputFetch, now);
}

}  // namespace npusim::sim
