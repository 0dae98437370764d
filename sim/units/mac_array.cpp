#include "sim/units/mac_array.h"

#include <algorithm>
#include <utility>

namespace npusim::sim {

void MacArray::step(Cycle now) {
  if (state_.working) {
    if (now < state_.pass_end) return machine_.agenda.wake(Unit::MacArray, state_.pass_end);
    KernelTask& task = *machine_.kernel(state_.task);
    decoder_.release(now);
    if (!state_.work.done()) return run_pass(task, now);
    end_job(task, now);
  }
  if (KernelTask* task = current_task(); task != nullptr && start_job(*task, now)) {
    run_pass(*task, now);
  }
}

KernelTask* MacArray::current_task() {
  if (state_.job) return machine_.kernel(state_.task);
  for (state_.task = std::max(state_.task, machine_.kernels_retired);; ++state_.task) {
    KernelTask* task = machine_.kernel(state_.task);
    if (task == nullptr) return nullptr;
    if (task->elementwise()) continue;
    state_.job = task->plan->first_job();
    return task;
  }
}

std::size_t MacArray::input_index(const KernelTask& task) const {
  const bool kept = task.plan->keeps_input() && !task.plan->last_of_position(state_.job->block);
  return kept && state_.job->slice != 0 ? 1 : 0;
}

bool MacArray::start_job(KernelTask& task, Cycle now) {
  const Job& job = *state_.job;
  const std::size_t index = input_index(task);
  if (!machine_.input_ready(task, index, Unit::MacArray, now)) return false;
  if (job.first_of_block()) {
    if (machine_.accumulators.full()) return false;
    machine_.accumulators.push() = {};
  }
  if (now > machine_.work_end) {
    IdleTime idle(machine_.profiler, task.record, machine_.work_end, now);
    task.times.explain(idle)
        .until(machine_.inputs[index].unblocked, StallCause::BlockDependency)
        .until(machine_.inputs[index].ready, StallCause::InputRead)
        .rest(machine_.output_limit);
  }

  const MacCost cost = task.plan->mac_cost(job);
  const Cycle own = cost.array_cycles + cost.hazard_cycles;
  const Cycle slower = cost.decoder_cycles - std::min(cost.decoder_cycles, cost.array_cycles);
  OperationProfile& record = machine_.profiler[task.record];
  record.busy_cycles += own;
  record.mac_slots += cost.slots;
  machine_.profiler.stall(task.record, StallCause::WeightDecode, slower);

  state_.working = true;
  state_.work = {own + slower, decoder_.bytes_for(task, cost)};
  state_.decoder_cycles = cost.decoder_cycles;
  state_.waiting = slower;
  return true;
}

void MacArray::run_pass(const KernelTask& task, Cycle now) {
  const Pass pass = decoder_.take(now, state_.work);
  machine_.profiler.stall(task.record, StallCause::WeightRead, pass.start - now);
  const Cycle waiting = std::min(state_.waiting, pass.end - pass.start);
  state_.waiting -= waiting;
  machine_.profiler.busy(Unit::MacArray, task.op().offset, pass.start + waiting, pass.end);
  state_.pass_end = pass.end;
  machine_.agenda.work(Unit::MacArray, pass.end);
}

void MacArray::end_job(KernelTask& task, Cycle now) {
  const JobPlan& plan = *task.plan;
  Job& job = *state_.job;
  state_.working = false;
  machine_.work_end = now;
  machine_.profiler.busy(Unit::WeightDecoder, task.op().offset, now - state_.decoder_cycles, now);

  if (plan.last_of_block(job)) {
    Block* block = std::exchange(machine_.inputs[input_index(task)].block, nullptr);
    if (block == nullptr) block = &data_.gather(task, job.block);  // a kept input, used again
    data_.accumulate(task, *block);
    machine_.accumulators.back().block = block;
    machine_.agenda.offer(Unit::OutputStage, now);
  }
  if (!plan.keeps_input() || plan.last_of_position(job.block)) {
    machine_.inputs.pop();
    machine_.agenda.wake(Unit::InputFetch, now);
  }
  if (!plan.next_job(job)) {
    state_ = {.task = state_.task + 1};
  }
}

}  // namespace npusim::sim
