#include "sim/pipeline/input_fetch.h"

#include <algorithm>
#include <utility>

namespace npusim::sim {

void InputFetch::step(Cycle now) {
  while (!machine_.inputs.full()) {
    KernelTask* task = machine_.kernel(state_.task);
    if (task == nullptr) break;
    if (const Cycle start = task->times.issued + machine_.constants.operation_start_cycles;
        now < start) {
      machine_.wake(Unit::InputFetch, start);
      break;
    }
    if (held_by_previous(*task)) {
      state_.held = true;
      break;
    }
    if (!state_.job) {
      state_.job = task->plan.first_job();
      machine_.profiler[task->record].start = now;
    }
    request(*task, now);
    move_on(*task);
  }
  gather_arrived(now);
}

void InputFetch::gather_arrived(Cycle now) {
  for (std::size_t i = 0; i < machine_.inputs.size(); ++i) {
    InputBuffer& buffer = machine_.inputs[i];
    if (!buffer.to_gather) continue;
    if (buffer.ready > now) return machine_.wake(Unit::InputFetch, buffer.ready);
    buffer.block = &data_.gather(*buffer.task, *buffer.to_gather);
    buffer.to_gather.reset();
  }
}

bool InputFetch::held_by_previous(const KernelTask& task) const {
  const KernelTask* previous = machine_.kernel(state_.task - 1);
  if (previous == nullptr) return false;
  const std::uint64_t dependency = task.op().block_dependency;
  if (previous->blocks_unwritten > dependency - std::min(dependency, state_.slices_done)) {
    return true;
  }
  // Input buffers that move in SHRAM must not land on data that is still in use.
  const ShramLayout& before = previous->op().shram;
  const int end = task.op().shram.ifm_end;
  if (machine_.constants.x4 == 1) return false;
  if (!previous->elementwise() && end > before.accumulator_start) {
    return !previous->outputs_computed;
  }
  if (machine_.constants.x4 == 2) return false;
  if (machine_.constants.x4 == 3 && task.op().shram != before) return !previous->outputs_computed;
  return end != before.ifm_end && !previous->inputs_consumed;
}

void InputFetch::request(KernelTask& task, Cycle now) {
  const KernelOperation& op = task.op();
  const Job& job = *state_.job;
  OperationProfile& record = machine_.profiler[task.record];
  const auto read = [&](const FeatureMap& map, const Box& box) {
    const Channel& channel = machine_.channel(map.region);
    return channel.read(now, read_traffic(channel.shape, map, box), record);
  };

  const Transfer transfer = read(op.ifm, task.plan.input_box(job));
  state_.unpacked = std::max(state_.unpacked, transfer.first) + task.plan.unpack_cycles(job);
  Cycle ready = std::max(transfer.done, state_.unpacked);
  if (op.reads_ifm2()) ready = std::max(ready, read(op.ifm2, ifm2_box(op, job.block)).done);
  state_.unpacked = ready;

  InputBuffer& buffer = machine_.inputs.push();
  buffer = {&task, std::exchange(state_.held, false) ? now : 0, ready};
  if (task.plan.last_of_block(job)) buffer.to_gather = job.block;
  machine_.profiler.busy(Unit::InputFetch, op.offset, now, ready);
  machine_.wake(task.elementwise() ? Unit::OutputStage : Unit::MacArray, ready);
}

void InputFetch::move_on(const KernelTask& task) {
  const JobPlan& plan = task.plan;
  Job& job = *state_.job;
  bool more = false;
  if (plan.keeps_input() && plan.last_of_block(job)) {
    // The position's other blocks read nothing, but their jobs count.
    state_.slices_done += 1 + (plan.blocks() / plan.positions() - 1) * plan.slices();
    more = plan.next_position(job);
  } else {
    more = plan.next_job(job);
    if ((job.kernel_y | job.kernel_x) == 0) ++state_.slices_done;
  }
  if (!more) state_ = {.task = state_.task + 1, .unpacked = state_.unpacked};
}

}  // namespace npusim::sim
