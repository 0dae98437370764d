#include "sim/units/output_stage.h"

#include <algorithm>

namespace npusim::sim {
namespace {

constexpr std::size_t kBlocksBeingWritten = 4;

}  // namespace

void OutputStage::reset() {
  scales_.reset(*this, *bus[0], parameters_.scale_buffer_bytes, parameters_.prefetch_parts);
  writes_.reset(kBlocksBeingWritten * parameters_.buffer_parts);
  state_ = {};
}

void OutputStage::step(Cycle now) {
  for (; KernelTask** task = tasks->peek(state_.tasks_seen); ++state_.tasks_seen) {
    scales_.add(now, scale_sequence(**task));
  }
  do {
    if (state_.current != nullptr && work_on(*state_.current, now)) end_block(*state_.current, now);
    land_writes(now);
  } while (state_.current == nullptr && start_block(now));
}

Block* OutputStage::take_elementwise_input(const KernelTask& task, Cycle now) {
  const InputBuffer* input = elementwise_inputs->peek(0);
  if (input == nullptr) return nullptr;
  IdleTime idle(profiler_, task.record(), profiler_.work_end, now);
  task.times.explain(idle)
      .until(input->unblocked, StallCause::BlockDependency)
      .until(input->ready, StallCause::InputRead)
      .rest(writes_.empty() ? StallCause::OutputStage : StallCause::OutputWrite);
  return input->block;
}

bool OutputStage::start_block(Cycle now) {
  if (state_.tasks_seen == 0) return false;
  KernelTask& task = **tasks->peek(0);
  state_.offset = task.op().offset;
  state_.waits = UnitState::WaitsForRoom;
  if (writes_.full()) return false;
  state_.waits = UnitState::WaitsForInput;
  Block* block = nullptr;
  if (task.elementwise()) {
    block = take_elementwise_input(task, now);
  } else if (Block** sums = accumulators->peek(0)) {
    block = *sums;
  }
  if (block == nullptr) return false;

  if (state_.blocks_started == 0) state_.scale_bytes = scale_sequence(task).bytes_once();
  state_.work = {at_rate(task.plan->output_cycles(block->box), parameters_.output_rate),
                 scale_bytes_for(task, block->box)};
  state_.computed = now;
  if (task.elementwise()) profiler_[task.record()].busy_cycles += state_.work.cycles;
  profiler_.output_limit = StallCause::OutputStage;

  Write& write = writes_.push();
  write.task = &task;
  write.block = block;
  write.ends_block = task.plan->last_strip(block->box);
  write.last = write.ends_block && ++state_.blocks_started == task.plan->blocks();
  write.ended = kNever;
  start_write(write, now);
  state_.current = &write;
  return true;
}

std::uint64_t OutputStage::scale_bytes_for(const KernelTask& task, const Box& box) {
  if (state_.scale_bytes == 0 || !task.plan->first_strip(box)) return 0;
  const std::uint64_t before = box.c == 0 ? 0 : state_.scale_bytes_done;
  state_.scale_bytes_done = state_.scale_bytes * (box.c + box.depth) / task.op().ofm.shape.depth;
  return state_.scale_bytes_done - before;
}

// The block streams out while it is computed, so its write starts with it.
void OutputStage::start_write(Write& write, Cycle now) {
  IssuedKernel& tail = write.task->tail();
  const FeatureMap& ofm = tail.op().ofm;
  const Box box = write.block->box;
  if (bus->sends_bursts()) {
    data_.finish(*write.task, *write.block);
    data_.scatter(*write.task, *write.block);
  }
  list_write(ofm, box, parameters_.write_group_channels, runs_);
  bus->submit(now,
              {.client = unit(),
               .channel = AxiChannel::Ofm,
               .what = "OFM",
               .region = ofm.region.index,
               .runs = runs_,
               .owner = &tail,
               .operands = &tail.operands,
               .spread = state_.work.cycles},
              write.transfer);
  // The padding of bricks takes no room in the buffer.
  const std::uint64_t results = box.elements() * element_bytes(ofm.type);
  const std::uint64_t room = parameters_.output_buffer_bytes;
  write.unbuffered_bytes = results <= room ? 0 : write.transfer.bytes * (results - room) / results;
}

// A block ends when it is computed, and what is left of it fits the output buffer.
bool OutputStage::work_on(Write& write, Cycle now) {
  const bool computed = scales_.advance(now, state_.work, [&](const Pass& pass) {
    if (pass.start > pass.asked) profiler_.output_limit = StallCause::WeightRead;
    profiler_.busy(unit(), state_.offset, pass.start, pass.end);
    state_.computed = pass.end;
  });
  return computed && reached(write.transfer.when(write.unbuffered_bytes), now);
}

void OutputStage::end_block(Write& write, Cycle now) {
  KernelTask& task = *write.task;
  if (now > state_.computed) profiler_.output_limit = StallCause::OutputWrite;
  if (!bus->sends_bursts()) data_.finish(task, *write.block);
  if (task.elementwise()) {
    profiler_.stall(task.record(), StallCause::OutputWrite, now - state_.computed);
    profiler_.work_end = now;
    elementwise_inputs->pop();
  } else {
    accumulators->pop();
  }
  write.ended = now;
  state_.current = nullptr;
  if (writes_.full()) profiler_.output_limit = StallCause::OutputWrite;
  if (write.ends_block) blocks_drained->increment();
  if (!write.last) return;
  tasks->pop();
  state_ = {.tasks_seen = state_.tasks_seen - 1};
}

void OutputStage::land_writes(Cycle now) {
  for (; !writes_.empty() && writes_.front().ended != kNever; writes_.pop()) {
    const Write& write = writes_.front();
    KernelTask& task = *write.task;
    // The last result leaves in the cycle after the block ends, and is then a write's latency away.
    const Cycle latency = write.transfer.bytes == 0
                              ? 0
                              : bus->port(task.tail().op().ofm.region.index).write_latency();
    if (!reached(std::max(write.transfer.done, write.ended + latency + 1), now)) return;
    if (!bus->sends_bursts()) data_.scatter(task, *write.block);
    data_.release(*write.block);
    if (write.ends_block) blocks_written->increment();
    if (!write.last) continue;

    for (const IssuedKernel& member : task.members()) profiler_.complete_kernel(member.record, now);
    data_.complete(task);
    kernels_retired->increment();
  }
}

void OutputStage::probe(Cycle now, Probes& probes) const {
  UnitState state = state_.current != nullptr ? scales_.state(now, probes) : state_.waits;
  if (state_.current != nullptr && state == UnitState::Idle) state = UnitState::WaitsForRoom;
  const bool lookup =
      state == UnitState::Busy &&
      std::ranges::any_of(state_.current->task->members(), [](const IssuedKernel& member) {
        return member.op().activation.function != Activation::Function::Clamp;
      });
  probes.add_state(state, state_.offset);
  probes.add("lookup", 1, lookup ? 1 : 0);
  probes.add("scale_bytes", 16, scales_.level_bytes());
  probes.add("blocks_unwritten", 8, writes_.size());
}

}  // namespace npusim::sim
