#include "sim/units/input_fetch.h"

#include <algorithm>
#include <utility>

namespace npusim::sim {

void InputFetch::step(Cycle now) {
  while (!machine_.inputs.full()) {
    KernelTask* task = machine_.kernel(state_.task);
    if (task == nullptr) break;
    if (const Cycle start = task->times.issued + machine_.parameters.operation_start_cycles;
        now < start) {
      machine_.agenda.wake(Unit::InputFetch, start);
      break;
    }
    if (held_by_previous(*task)) {
      machine_.input_held = true;
      break;
    }
    if (!state_.job) {
      state_.job = task->plan->first_job();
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
    if (buffer.ready > now) return machine_.agenda.wake(Unit::InputFetch, buffer.ready);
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
  // SHRAM cannot be laid out anew while the operation before still has data in it.
  return task.op().shram != previous->op().shram && !previous->left_shram;
}

void InputFetch::request(KernelTask& task, Cycle now) {
  const KernelOperation& op = task.op();
  const Job& job = *state_.job;
  OperationProfile& record = machine_.profiler[task.record];
  const auto read = [&](const FeatureMap& map, const Box& box) {
    const Channel& channel = machine_.channel(map.region);
    const Transfer transfer = channel.read(now, read_traffic(channel.shape, map, box), record);
    // The port interleaves its readers' bursts, so the first arrives before those queued ahead end.
    const Cycle first_data = std::max(state_.filled, now + channel.port->read_latency());
    state_.filled = std::max(transfer.done, first_data + task.plan->fill_cycles(box));
  };
  read(op.ifm, task.plan->input_box(job));
  if (op.reads_ifm2()) read(op.ifm2, ifm2_box(op, job.block));
  const Cycle ready = state_.filled;

  InputBuffer& buffer = machine_.inputs.push();
  buffer = {&task, std::exchange(machine_.input_held, false) ? now : 0, ready};
  if (task.plan->last_of_block(job)) buffer.to_gather = job.block;
  machine_.profiler.busy(Unit::InputFetch, op.offset, now, ready);
  machine_.agenda.offer(task.elementwise() ? Unit::OutputStage : Unit::MacArray, ready);
}

void InputFetch::move_on(const KernelTask& task) {
  const JobPlan& plan = *task.plan;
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
  if (!more) state_ = {.task = state_.task + 1, .filled = state_.filled};
}

}  // namespace npusim::sim
