#include "sim/units/mac_array.h"

#include <utility>

namespace npusim::sim {

void MacArray::step(Cycle now) {
  while ((state_.input != nullptr || start_job(now)) && weights->advance(now)) end_job(now);
}

bool MacArray::start_job(Cycle now) {
  if (state_.task == nullptr) {
    KernelTask** next = tasks->peek(0);
    if (next == nullptr) return false;
    state_.task = *next;
    state_.job = state_.task->plan->first_job();
  }
  const KernelTask& task = *state_.task;
  const JobPlan& plan = *task.plan;
  const Job& job = state_.job;

  // The buffers of a kept input are freed only by the last block that uses them.
  const bool kept = plan.keeps_input() && !plan.last_of_position(job.block);
  InputBuffer* const input = inputs->peek(kept ? plan.kept_buffer(job) : 0);
  state_.waits = UnitState::WaitsForInput;
  if (input == nullptr || !reached(input->ready, now)) return false;
  state_.waits = UnitState::WaitsForRoom;
  if (job.first_of_block() && !accumulators->below(plan.accumulator_slots())) return false;

  if (now > profiler_.work_end) {
    IdleTime idle(profiler_, task.record(), profiler_.work_end, now);
    task.times.explain(idle)
        .until(input->unblocked, StallCause::BlockDependency)
        .until(input->ready, StallCause::InputRead)
        .rest(profiler_.output_limit);
  }
  MacCost cost = plan.mac_cost(job);
  cost.array_cycles = at_rate(cost.array_cycles, parameters_.mac_rate);
  const Cycle own = cost.array_cycles + cost.hazard_cycles;
  OperationProfile& record = profiler_[task.record()];
  record.busy_cycles += own;
  record.mac_slots += cost.slots;
  weights->begin_job(task, cost, own);
  state_.input = input;
  return true;
}

void MacArray::end_job(Cycle now) {
  KernelTask& task = *state_.task;
  const JobPlan& plan = *task.plan;
  Job& job = state_.job;
  InputBuffer& input = *std::exchange(state_.input, nullptr);
  profiler_.work_end = now;

  if (plan.last_of_block(job)) {
    Block* block = std::exchange(input.block, nullptr);
    if (block == nullptr) block = &data_.gather(task, job.block);  // a kept input, used again
    data_.accumulate(task, *block);
    accumulators->push(block, now);
  }
  if (!plan.keeps_input() || plan.last_of_position(job.block)) inputs->pop();
  if (!plan.next_job(job)) {
    tasks->pop();
    state_ = {};
  }
}

void MacArray::probe(Cycle now, Probes& probes) const {
  probes.add_state(state_.input != nullptr ? weights->state(now, probes) : state_.waits,
                   state_.task != nullptr ? state_.task->op().offset : 0);
  probes.add("input_buffers", 8, inputs->level());
  probes.add("accumulator_buffers", 8, accumulators->level());
}

}  // namespace npusim::sim
