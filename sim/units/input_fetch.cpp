#include "sim/units/input_fetch.h"

#include <algorithm>
#include <utility>

namespace npusim::sim {

void InputFetch::reset() {
  fillings_.reset(static_cast<std::size_t>(parameters_.input_buffers) * parameters_.buffer_parts);
  state_ = {};
}

void InputFetch::step(Cycle now) {
  while (may_request(now)) {
    request(now);
    move_on();
  }
  hand_on(now);
}

bool InputFetch::may_request(Cycle now) {
  if (state_.task == nullptr) {
    KernelTask** next = tasks->peek(0);
    if (next == nullptr) return false;
    state_.task = *next;
    state_.job = state_.task->plan->first_job();
    plan_job();
  }
  if (fillings_.size() + mac_inputs->level() + elementwise_inputs->level() >= state_.slots) {
    // Asking for the impossible has the next pop of either wake this unit.
    mac_inputs->below(0);
    elementwise_inputs->below(0);
    state_.waits = UnitState::WaitsForRoom;
    return false;
  }
  state_.waits = UnitState::Held;
  if (!reached(state_.task->times.issued + parameters_.operation_start_cycles, now)) return false;
  if (!held_by_previous()) return true;
  state_.held = true;
  return false;
}

void InputFetch::plan_job() {
  state_.input = state_.task->plan->input_box(state_.job);
  state_.slots = state_.task->plan->input_slots(state_.input);
}

bool InputFetch::held_by_previous() {
  const KernelOperation& op = state_.task->op();
  const std::uint64_t dependency = op.block_dependency;
  const std::uint64_t unwritten = dependency - std::min(dependency, state_.jobs_done);
  const std::uint64_t before = state_.blocks_before;
  if (!blocks_written->reached(before - std::min(before, unwritten))) return true;
  // SHRAM cannot be laid out anew while the operation before still has data in it.
  return !state_.started && op.shram != state_.layout_before && !blocks_drained->reached(before);
}

void InputFetch::request(Cycle now) {
  KernelTask& task = *state_.task;
  const Job& job = state_.job;
  if (!std::exchange(state_.started, true)) {
    for (const IssuedKernel& member : task.members()) profiler_[member.record].start = now;
  }
  Filling& filling = fillings_.push();
  filling.task = &task;
  filling.asked = now;
  filling.buffer = {std::exchange(state_.held, false) ? now : 0, kNever};
  filling.completes.reset();
  filling.read_count = 0;

  const KernelOperation& op = task.op();
  if (op.reads_ifm()) read(filling, task.head(), false, state_.input);
  if (op.reads_ifm2()) read(filling, task.head(), true, task.plan->second_input_box(job));
  if (!task.plan->last_of_block(job)) return;
  filling.completes = job.block;
  for (IssuedKernel& member : task.members().subspan(1)) {
    if (member.op().reads_ifm()) read(filling, member, false, ifm_box(member.op(), job.block));
    if (member.op().reads_ifm2()) read(filling, member, true, ifm2_box(member.op(), job.block));
  }
}

void InputFetch::read(Filling& filling, IssuedKernel& member, bool second, const Box& box) {
  const FeatureMap& map = second ? member.op().ifm2 : member.op().ifm;
  Read& added = filling.reads[filling.read_count++];
  added.region = map.region.index;
  added.fill_cycles = filling.task->plan->fill_cycles(map, box);
  list_read(map, box, runs_);
  bus->submit(filling.asked,
              {.client = unit(),
               .channel = AxiChannel::Ifm,
               .what = second ? "IFM2" : "IFM",
               .region = map.region.index,
               .runs = runs_,
               .owner = &member,
               .operands = &member.operands,
               .buffer_bytes = parameters_.input_read_bytes},
              added.transfer);
}

void InputFetch::move_on() {
  const JobPlan& plan = *state_.task->plan;
  Job& job = state_.job;
  if (plan.last_strip(job.block)) ++state_.jobs_done;
  if (plan.keeps_input() && plan.last_of_block(job)) {
    // The position's other blocks read nothing, but their jobs count.
    state_.jobs_done += (plan.blocks() / plan.positions() - 1) * plan.slices();
    if (plan.next_position(job)) return plan_job();
  } else if (plan.next_job(job)) {
    return plan_job();
  }
  state_ = {.filled = state_.filled,
            .blocks_before = state_.blocks_before + plan.blocks(),
            .layout_before = state_.task->op().shram};
  tasks->pop();
}

bool InputFetch::find_ready(Filling& filling) {
  Cycle filled = state_.filled;
  for (const Read& each : std::span(filling.reads).first(filling.read_count)) {
    if (each.transfer.done == kNever) return false;
    if (each.transfer.bytes == 0) continue;
    // The port interleaves its readers' bursts, so the first arrives before those queued ahead end.
    const Cycle first_data =
        std::max(filled, filling.asked + bus->port(each.region).read_latency());
    filled = std::max(each.transfer.done, first_data + each.fill_cycles);
  }
  state_.filled = filling.buffer.ready = std::max(filled, filling.asked);
  profiler_.busy(unit(), filling.task->op().offset, filling.asked, state_.filled);
  return true;
}

// A block is gathered when its last input has arrived. Other buffers go ahead with their time.
void InputFetch::hand_on(Cycle now) {
  for (; !fillings_.empty(); fillings_.pop()) {
    Filling& filling = fillings_.front();
    InputBuffer& buffer = filling.buffer;
    if (buffer.ready == kNever && !find_ready(filling)) return;
    if (filling.completes) {
      if (!reached(buffer.ready, now)) return;
      buffer.block = &data_.gather(*filling.task, *filling.completes);
    }
    (filling.task->elementwise() ? elementwise_inputs : mac_inputs)->push(buffer, buffer.ready);
  }
}

void InputFetch::probe(Cycle now, Probes& probes) const {
  probes.changes_at(state_.filled);
  const KernelTask* task = fillings_.empty() ? state_.task : fillings_[0].task;
  const bool busy = !fillings_.empty() || now < state_.filled;
  probes.add_state(busy ? UnitState::Busy : state_.waits, task != nullptr ? task->op().offset : 0);
  probes.add("buffers_in_use", 8,
             fillings_.size() + mac_inputs->level() + elementwise_inputs->level());
}

}  // namespace npusim::sim
