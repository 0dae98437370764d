#include "sim/units/sequencer.h"

#include <algorithm>
#include <utility>

#include "model/core/limits.h"

namespace npusim::sim {

void Sequencer::start(const StreamSetup& setup, bool resume) {
  setup_ = setup;
  state_ = {.resume = resume, .read_offset = resume ? frontend_->read_offset() : 0};
  commands_.reset(wires_.machine.parameters.command_queue_bytes);
}

std::span<const std::uint8_t> Sequencer::bind_stream() {
  stream_.reset(wires_.bus);
  const ByteRange range = {setup_.address, setup_.address + setup_.bytes};
  return {stream_.resolve({.what = "command stream", .range = range}), setup_.bytes};
}

void Sequencer::open_stream(Cycle now) {
  state_.opened = true;
  if (state_.resume) {
    frontend_->resume(setup_, bind_stream());
  } else {
    frontend_->start(setup_, bind_stream());
  }
  const Channel& channel = wires_.machine.command_channel;
  commands_.add(now, {&channel, run_traffic(channel.shape, setup_.address + state_.read_offset,
                                            setup_.bytes - state_.read_offset)});
}

void Sequencer::step(Cycle now) {
  try {
    if (!state_.opened) open_stream(now);
    while (!state_.ending && !state_.event && run_command(now)) {
    }
  } catch (const DeviceFault& error) {
    end_with(state_.command == nullptr ? error.fault() : located(error.fault(), *state_.command));
  }
  if (state_.ending && drained()) state_.event = std::exchange(state_.ending, std::nullopt);
}

// What came before the bad command still runs to its end, as it does in fast mode.
void Sequencer::end_with(Fault fault) {
  state_.ending = {.kind = StreamEvent::Kind::Fault, .fault = std::move(fault)};
}

bool Sequencer::run_command(Cycle now) {
  if (state_.command == nullptr) {
    if (wires_.control.stop_requested) {
      state_.ending = {.kind = StreamEvent::Kind::Stop};
      return false;
    }
    if (stream_.stale()) frontend_->resume(setup_, bind_stream());
    state_.command = &frontend_->next();
    const std::uint64_t bytes = frontend_->bytes_parsed();
    state_.parsing = {bytes / 4 * wires_.machine.parameters.command_word_cycles, bytes};
  }
  if (!parse(now)) return false;
  if (!std::visit([&](const auto& command) { return execute(command, now); }, *state_.command)) {
    state_.held = true;
    return false;
  }
  state_.held = false;
  ++state_.issued;
  state_.command = nullptr;
  state_.read_offset = frontend_->read_offset();
  return true;
}

bool Sequencer::parse(Cycle now) {
  if (now >= state_.busy_until) {
    commands_.release(now);
    if (state_.parsing.done()) return true;
    const Pass pass = commands_.take(now, state_.parsing);
    wires_.machine.profiler.busy(Unit::Sequencer, offset_of(*state_.command), pass.start, pass.end);
    state_.busy_until = pass.end;
  }
  wires_.machine.agenda.wake(Unit::Sequencer, state_.busy_until);
  return false;
}

void Sequencer::admit(Cycle now) {
  const Command& command = *state_.command;
  const StreamControl& control = wires_.control;
  if (control.interrupted != nullptr && *control.interrupted) throw interrupted_fault();
  // The command's first cycle has gone by in parsing it.
  if (wires_.machine.family.minimum_cycles(wires_.machine.config, command) - 1 >
      control.cycle_limit - now) {
    throw cycle_limit_fault(control.cycle_limit);
  }
  for (DeviceObserver* observer : wires_.observers) observer->on_issue(command);
  state_.times.issued = now;
}

// Weights and scales are taken in whole when an operation is issued. BLOCKDEP 0 promises that
// the operation before has ended by the time they are used.
bool Sequencer::reads_constants_from_previous(const KernelOperation& op) {
  Machine& machine = wires_.machine;
  if (op.block_dependency != 0 || !has_weights(op.kind) || machine.kernels.empty()) return false;
  const FeatureMap& ofm = machine.kernels.front().op().ofm;
  return reads_constants_in(machine.family.weights().streams(op),
                            bounds(ofm, Box::whole(ofm.shape)));
}

bool Sequencer::execute(const KernelOperation& op, Cycle now) {
  Machine& machine = wires_.machine;
  if (machine.kernels.full() || reads_constants_from_previous(op)) return false;
  admit(now);
  KernelTask& task = machine.kernels.spare();
  task.command = op;
  wires_.data.prepare(task);
  machine.kernels.push();

  if (!task.plan) task.plan = wires_.timing.make_job_plan(machine.config);
  task.plan->bind(task.op(), machine.parameters);
  task.sequence = state_.issued;
  task.record = machine.profiler.add(task.command, now);
  task.times = state_.times;
  task.weight_bytes = task.scale_bytes = 0;
  task.blocks_unwritten = task.plan->blocks();
  task.left_shram = false;
  machine.profiler[task.record].macs = useful_macs(op);
  if (has_weights(op.kind)) {
    wires_.output.begin(task, now);
    wires_.decoder.begin(task, now);
  }
  machine.agenda.wake(Unit::InputFetch, now + machine.parameters.operation_start_cycles);
  return true;
}

bool Sequencer::execute(const DmaOperation& dma, Cycle now) {
  Machine& machine = wires_.machine;
  if (std::cmp_greater_equal(machine.dmas.size(), machine.config.dmas_in_flight)) return false;
  if (state_.held) state_.times.dma_wait = now;
  admit(now);
  DmaTask& task = machine.dmas.spare();
  task.command = dma;
  wires_.data.prepare(task);
  machine.dmas.push();

  task.record = machine.profiler.add(task.command, now);
  task.issued = now;
  task.sequence = state_.issued;
  machine.agenda.wake(Unit::Dma, now + machine.parameters.operation_start_cycles);
  return true;
}

bool Sequencer::execute(const Wait& wait, Cycle now) {
  const Machine& machine = wires_.machine;
  const bool dma = wait.queue == Wait::Queue::Dma;
  if (std::cmp_greater(dma ? machine.dmas.size() : machine.kernels.size(), wait.outstanding)) {
    return false;
  }
  if (state_.held) (dma ? state_.times.dma_wait : state_.times.kernel_wait) = now;
  admit(now);
  return true;
}

bool Sequencer::execute(const Signal& signal, Cycle now) {
  using Kind = StreamEvent::Kind;
  if (signal.kind != Signal::Kind::PmuMask && !drained()) return false;
  admit(now);
  const Kind kind = signal.kind == Signal::Kind::Stop  ? Kind::Stop
                    : signal.kind == Signal::Kind::Irq ? Kind::Irq
                                                       : Kind::PmuMask;
  state_.event = {.kind = kind, .mask = signal.mask};
  return true;
}

}  // namespace npusim::sim
