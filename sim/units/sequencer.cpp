#include "sim/units/sequencer.h"

#include <algorithm>
#include <array>
#include <utility>

#include "model/core/limits.h"

namespace npusim::sim {

Sequencer::Sequencer(const sc_core::sc_module_name& name, const UnitSetting& setting,
                     const NpuConfig& config, DataMover& data,
                     const std::vector<DeviceObserver*>& observers)
    : UnitModule(name, Unit::Sequencer, setting),
      config_(config),
      family_(family_of(config)),
      data_(data),
      observers_(observers),
      frontend_(family_.make_frontend(config)) {}

void Sequencer::reset() {
  commands_.reset(*this, *bus[0], parameters_.command_queue_bytes, parameters_.prefetch_parts);
  kernels_.reset(kKernelQueueDepth);
  dmas_.reset(parameters_.dmas_in_flight);
  requests_.clear();
  data_.open(stream_);
  state_ = {};
}

void Sequencer::start(const StreamSetup& setup, bool resume) {
  setup_ = setup;
  state_.resume = resume;
  state_.read_offset = resume ? frontend_->read_offset() : 0;
  wake(0);
}

std::span<const std::uint8_t> Sequencer::stream_bytes() {
  const ByteRange range = {setup_.address, setup_.address + setup_.bytes};
  return {stream_.resolve({.what = "command stream", .range = range}), setup_.bytes};
}

bool Sequencer::open_stream(Cycle now) {
  const std::span<const std::uint8_t> bytes = stream_bytes();
  if (!bring_missing(stream_, nullptr, now)) return false;
  state_.opened = true;
  state_.resume ? frontend_->resume(setup_, bytes) : frontend_->start(setup_, bytes);
  fetch_commands(now, !stream_.missing().empty());
  return true;
}

void Sequencer::fetch_commands(Cycle now, bool present) {
  Sequence sequence = {.what = "command stream"};
  sequence.spans[0] = {setup_.address + frontend_->read_offset(), setup_.address + setup_.bytes};
  sequence.present[0] = present;
  commands_.add(now, sequence);
}

void Sequencer::request(const Access& access, Operands& operands, const Issued* owner, Cycle now) {
  const Runs runs = {.address = access.range.begin, .bytes = access.range.size()};
  bus->submit(now,
              {.client = unit(),
               .channel = access.channel,
               .what = access.what,
               .region = access.region,
               .runs = {&runs, 1},
               .owner = owner,
               .operands = &operands},
              requests_.emplace_back());
}

bool Sequencer::requests_done(Cycle now) {
  if (requests_.empty()) return true;
  if (!reached(std::ranges::max(requests_, {}, &Transfer::done).done, now)) return false;
  requests_.clear();
  return true;
}

bool Sequencer::bring_missing(Operands& operands, const Issued* owner, Cycle now) {
  if (requests_.empty()) {
    for (const Access& access : operands.missing()) request(access, operands, owner, now);
  }
  return requests_done(now);
}

void Sequencer::step(Cycle now) {
  forget_retired();
  try {
    while (!state_.ending && !state_.event &&
           (state_.opened ? run_command(now) : open_stream(now))) {
    }
  } catch (const DeviceFault& error) {
    // What came before the bad command still runs to its end, as it does in fast mode.
    state_.ending = {.kind = StreamEvent::Kind::Fault,
                     .fault = state_.command == nullptr ? error.fault()
                                                        : located(error.fault(), *state_.command)};
  }
  if (state_.ending && drained()) state_.event = std::exchange(state_.ending, std::nullopt);
  if (state_.event) {
    wake(now);
    clock_.halt();
  }
}

void Sequencer::forget_retired() {
  for (; state_.kernels_retired < kernels_retired->count(); ++state_.kernels_retired)
    kernels_.pop();
  for (; state_.dmas_retired < dmas_retired->count(); ++state_.dmas_retired) dmas_.pop();
}

bool Sequencer::at_most_kernels(std::size_t count) {
  return kernels_.size() <= count ||
         kernels_retired->reached(state_.kernels_retired + kernels_.size() - count);
}

bool Sequencer::at_most_dmas(std::size_t count) {
  return dmas_.size() <= count || dmas_retired->reached(state_.dmas_retired + dmas_.size() - count);
}

bool Sequencer::drained() { return at_most_kernels(0) && at_most_dmas(0) && commands_.quiet(); }

bool Sequencer::run_command(Cycle now) {
  if (state_.command == nullptr) {
    if (control_.stop_requested && state_.chain_length == 0) {
      state_.ending = {.kind = StreamEvent::Kind::Stop};
      return false;
    }
    if (stream_.stale()) {
      data_.open(stream_);
      frontend_->resume(setup_, stream_bytes());
    }
    state_.command = &frontend_->next();
    const std::uint64_t bytes = frontend_->bytes_parsed();
    state_.parsing = {bytes / 4 * parameters_.command_word_cycles, bytes};
  }
  const bool parsed = commands_.advance(now, state_.parsing, [&](const Pass& pass) {
    profiler_.busy(unit(), offset_of(*state_.command), pass.start, pass.end);
  });
  if (!parsed) return false;
  state_.held =
      !std::visit([&](const auto& command) { return execute(command, now); }, *state_.command);
  if (state_.held) return false;
  ++state_.issued;
  state_.admitted = false;
  state_.command = nullptr;
  state_.read_offset = frontend_->read_offset();
  return true;
}

void Sequencer::admit(Cycle now) {
  const Command& command = *state_.command;
  if (control_.interrupted != nullptr && *control_.interrupted) throw interrupted_fault();
  // The command's first cycle has gone by in parsing it. A design may beat the real NPU's bound.
  const double fastest = std::max({1.0, parameters_.mac_rate, parameters_.output_rate,
                                   1.0 * parameters_.beat_bytes / config_.axi_beat_bytes});
  if (at_rate(family_.minimum_cycles(config_, command), fastest) - 1 > control_.cycle_limit - now) {
    throw cycle_limit_fault(control_.cycle_limit);
  }
  for (DeviceObserver* observer : observers_) observer->on_issue(command);
  state_.times.issued = now;
  state_.admitted = true;
}

// Weights and scales are taken in whole when an operation is issued. BLOCKDEP 0 promises that
// the operation before has ended by the time they are used.
bool Sequencer::reads_constants_from_previous(const KernelOperation& op) {
  if (op.block_dependency != 0 || !(has_weights(op.kind) || op.reads_scale_records()) ||
      kernels_.empty())
    return false;
  const FeatureMap& ofm = kernels_.back().tail().op().ofm;
  return reads_constants_in(family_.weights().streams(op), bounds(ofm, Box::whole(ofm.shape)));
}

bool Sequencer::execute(const KernelOperation& op, Cycle now) {
  if (!state_.admitted) {
    if (!at_most_kernels(kKernelQueueDepth - 1)) return false;
    if (reads_constants_from_previous(op) && !at_most_kernels(0)) return false;
    // A stream may count on the real NPU's limit in place of a wait, whatever a design allows.
    if (!at_most_dmas(config_.dmas_in_flight)) return false;
    admit(now);
    IssuedKernel& member = kernels_.spare().slots.at(state_.chain_length);
    member.command = op;
    member.streams = family_.weights().streams(op);
    member.record = profiler_.add(member.command, now);
    profiler_[member.record].macs = useful_macs(op);
    data_.open(member);
  }
  KernelTask& task = kernels_.spare();
  IssuedKernel& member = task.slots[state_.chain_length];
  if (!bring_missing(member.operands, &member, now)) return false;
  data_.prepare(member);
  task.length = ++state_.chain_length;
  if (op.ofm.storage != MapStorage::Chain) issue(kernels_.push(), now);
  return true;
}

void Sequencer::issue(KernelTask& task, Cycle now) {
  state_.chain_length = 0;
  if (!task.plan) task.plan = timing_of(config_).make_job_plan(config_);
  std::array<const KernelOperation*, kMaxChainLength> chain = {};
  for (std::size_t i = 0; i < task.length; ++i) chain[i] = &task.slots[i].op();
  task.plan->bind({chain.data(), task.length}, parameters_);
  task.sequence = state_.issued;
  task.times = state_.times;
  task.times.issued = now;
  const Cycle start = now + parameters_.operation_start_cycles;
  input_tasks->push(&task, start);
  output_tasks->push(&task, now);
  if (has_weights(task.op().kind)) weight_tasks->push(&task, now);
  if (!task.elementwise()) mac_tasks->push(&task, start);
}

// Whether the transfer shares bytes with one that the real NPU would have finished by now.
bool Sequencer::needs_an_early_dma(const DmaOperation& dma) const {
  const auto meet = [](const DmaOperation& a, const DmaSide& side_a, const DmaOperation& b,
                       const DmaSide& side_b) {
    return side_a.shram == side_b.shram && bounds(a, side_a).overlaps(bounds(b, side_b));
  };
  for (std::size_t i = 0; i + config_.dmas_in_flight <= dmas_.size(); ++i) {
    const DmaOperation& early = dmas_[i].dma();
    if (meet(dma, dma.source, early, early.destination) ||
        meet(dma, dma.destination, early, early.source) ||
        meet(dma, dma.destination, early, early.destination)) {
      return true;
    }
  }
  return false;
}

// The indices are read whole, before the transfer starts.
bool Sequencer::read_indices(DmaTask& task, Cycle now) {
  const ByteRange range = index_bytes(task.dma());
  const Region region = task.dma().index->region;
  if (!std::exchange(state_.indexing, true)) {
    const Access access = {"DMA index", region.index, region.base,
                           range,       false,        AxiChannel::DmaIndex};
    if (!range.empty()) task.operands.resolve(access);
    request(access, task.operands, &task, now);
  }
  if (!requests_done(now)) return false;
  state_.indexing = false;
  frontend_->read_indices(task.operands);
  task.command = *state_.command;
  return true;
}

bool Sequencer::execute(const DmaOperation& dma, Cycle now) {
  const int limit = needs_an_early_dma(dma) ? config_.dmas_in_flight : parameters_.dmas_in_flight;
  if (!at_most_dmas(limit - 1)) return false;
  DmaTask& task = dmas_.spare();
  if (!state_.indexing) {
    if (state_.held) state_.times.dma_wait = now;
    task.command = dma;
    task.record = profiler_.add(task.command, now);
    data_.open(task.operands);
  }
  if (dma.index && !read_indices(task, now)) return false;
  admit(now);
  data_.prepare(task);
  dmas_.push();

  task.issued = now;
  task.sequence = state_.issued;
  dma_tasks->push(&task, now + parameters_.operation_start_cycles);
  return true;
}

bool Sequencer::execute(const Wait& wait, Cycle now) {
  const bool dma = wait.queue == Wait::Queue::Dma;
  if (!(dma ? at_most_dmas(wait.outstanding) : at_most_kernels(wait.outstanding))) return false;
  if (state_.held) (dma ? state_.times.dma_wait : state_.times.kernel_wait) = now;
  admit(now);
  return true;
}

bool Sequencer::branch(const Signal& signal, Cycle now) {
  if (signal.conditional && !at_most_kernels(0)) return false;
  if (state_.held) state_.times.kernel_wait = now;
  admit(now);
  if (frontend_->branch(signal, data_.result_flag(), control_.cycle_limit)) {
    commands_.discard();
    fetch_commands(now, false);
  }
  return true;
}

bool Sequencer::execute(const Signal& signal, Cycle now) {
  using Kind = StreamEvent::Kind;
  if (signal.kind == Signal::Kind::Branch) return branch(signal, now);
  if (signal.kind != Signal::Kind::PmuMask && !drained()) return false;
  admit(now);
  const Kind kind = signal.kind == Signal::Kind::Stop  ? Kind::Stop
                    : signal.kind == Signal::Kind::Irq ? Kind::Irq
                                                       : Kind::PmuMask;
  state_.event = {.kind = kind, .mask = signal.mask};
  return true;
}

const Command* Sequencer::oldest_command() {
  forget_retired();
  if (!dmas_.empty() && (kernels_.empty() || dmas_.front().sequence < kernels_.front().sequence)) {
    return &dmas_.front().command;
  }
  return kernels_.empty() ? state_.command : &kernels_.front().head().command;
}

void Sequencer::probe(Cycle now, Probes& probes) const {
  UnitState state = commands_.state(now, probes);
  if (state_.held) state = UnitState::Held;
  if (!requests_.empty()) state = UnitState::WaitsForMemory;
  probes.add_state(state, state_.command != nullptr ? offset_of(*state_.command) : 0);
  probes.add("queue_bytes", 16, commands_.level_bytes());
  probes.add("kernels_in_flight", 8,
             kernels_.size() + state_.kernels_retired - kernels_retired->count());
  probes.add("dmas_in_flight", 8, dmas_.size() + state_.dmas_retired - dmas_retired->count());
}

}  // namespace npusim::sim
