#include "sim/systemc/npu_core.h"

#include <algorithm>
#include <utility>

namespace npusim::sim {
namespace {

// While a counter may interrupt, the PMU is brought up to date this often.
constexpr Cycle kPmuWatchCycles = 64;

}  // namespace

NpuCore::NpuCore(const sc_core::sc_module_name& name, const NpuConfig& config, const System& system,
                 Pipeline& pipeline, StreamSetup& setup,
                 const std::vector<DeviceObserver*>& observers, const Options& options, Hooks hooks)
    : sc_module(name),
      pipeline_(pipeline),
      clock_(pipeline.clock()),
      setup_(setup),
      observers_(observers),
      options_(options),
      hooks_(std::move(hooks)),
      registers_(config),
      next_system_(system) {
  use_next_system();
  clock_.horizon = [this] { return horizon(); };
  SC_METHOD(run);
  sensitive << kick_ << clock_.halted();
  SC_METHOD(expire);
  sensitive << clock_.expired();
  dont_initialize();
  SC_METHOD(watch_pmu);
  sensitive << pmu_watch_;
  dont_initialize();
}

void NpuCore::set_system(const System& system) {
  system.validate();
  next_system_ = system;
}

void NpuCore::use_next_system() {
  if (!next_system_) return;
  system_ = *std::exchange(next_system_, std::nullopt);
  period_ = sc_core::sc_time::from_value(1);
  if (!options_.counts_in_ticks) {
    period_ = std::max(period_, sc_core::sc_time(1 / system_.clock_mhz, sc_core::SC_US));
  }
}

sc_core::sc_time NpuCore::horizon() const {
  return hooks_.horizon && !pmu_may_interrupt() ? hooks_.horizon() : sc_core::sc_time_stamp();
}

void NpuCore::kick() {
  if (state_ == State::Paused) state_ = State::Streaming;
  kick_.notify(sc_core::SC_ZERO_TIME);
}

void NpuCore::run() {
  // A unit that is waiting for memory must end its step first. A halt brings the process back.
  if (clock_.stepping()) return;
  take_requests();
  if (state_ == State::Streaming && !clock_.running()) {
    // The units may have halted ahead of the kernel.
    if (const sc_core::sc_time ahead = clock_.time_until(clock_.now()); ahead.value() != 0) {
      return kick_.notify(ahead);
    }
    if (const std::optional<StreamEvent> event = pipeline_.take_event(exception_)) apply(*event);
  }
  if (state_ != State::Streaming) return;
  clock_.run(pipeline_.control().cycle_limit);
  if (pmu_may_interrupt()) pmu_watch_.notify(period_ * kPmuWatchCycles);
}

void NpuCore::expire() { pipeline_.expire(); }

void NpuCore::take_requests() {
  if (std::exchange(reset_requested_, false)) {
    update_pmu();
    if (std::exchange(state_, State::Idle) != State::Idle) idle_since_ = sc_core::sc_time_stamp();
    pipeline_.reset();
    if (hooks_.on_stream_over) hooks_.on_stream_over();
  }
  const RegisterFile::Request request = std::exchange(start_request_, RegisterFile::Request::None);
  if (request == RegisterFile::Request::None) return;
  update_pmu();
  use_next_system();
  setup_ = registers_.setup();
  pipeline_.control().stop_requested = registers_.stop_requested();
  pipeline_.start(system_, period_, setup_, request == RegisterFile::Request::Resume);
  counted_ = {};
  state_ = State::Streaming;
  if (hooks_.on_stream_start) hooks_.on_stream_start();
  for (DeviceObserver* observer : observers_) observer->on_stream_start(setup_);
}

void NpuCore::apply(const StreamEvent& event) {
  update_pmu();
  registers_.set_read_offset(pipeline_.read_offset());
  registers_.set_result_flag(pipeline_.result_flag());
  switch (event.kind) {
    case StreamEvent::Kind::PmuMask:
      return registers_.pmu().mask(event.mask);
    case StreamEvent::Kind::Irq:
      registers_.raise_irq(event.mask);
      return raised_irq();
    case StreamEvent::Kind::Stop:
      registers_.stop(event.mask);
      break;
    case StreamEvent::Kind::Fault:
      registers_.fail(event.fault);
      break;
  }
  state_ = State::Idle;
  idle_since_ = sc_core::sc_time_stamp();
  pmu_watch_.cancel();
  clock_.note_change();
  if (hooks_.on_stream_over) hooks_.on_stream_over();
  const Fault* fault = registers_.fault() ? &*registers_.fault() : nullptr;
  for (DeviceObserver* observer : observers_) observer->on_stream_end(fault);
  raised_irq();
}

void NpuCore::raised_irq() {
  update_irq();
  if (options_.pauses_at_irq && state_ == State::Streaming) {
    state_ = State::Paused;
    clock_.halt();
  }
  if (hooks_.on_irq) hooks_.on_irq();
}

void NpuCore::update_irq() {
  if (std::exchange(irq_level_, registers_.irq()) != irq_level_) {
    irq_changed_.notify(sc_core::SC_ZERO_TIME);
  }
}

bool NpuCore::pmu_may_interrupt() const {
  const std::uint32_t displacement = registers_.map().layout().pmu.displacement;
  return (registers_.read(reg::PMCR + displacement) & reg::pmcr::kEnable) != 0 &&
         registers_.read(reg::PMINTSET + displacement) != 0;
}

void NpuCore::watch_pmu() {
  if (state_ != State::Streaming || !pmu_may_interrupt()) return;
  pmu_watch_.notify(period_ * kPmuWatchCycles);
  const bool before = registers_.irq();
  update_pmu();
  if (!before && registers_.irq()) raised_irq();
}

// Active cycles are the units' own, so that they agree with the profile even if a memory's wait()
// has let the kernel run on.
void NpuCore::update_pmu() {
  PmuCounts counts = pipeline_.profiler().counts();
  counts.active_cycles = counted_.active_cycles;
  counts.idle_cycles = counted_.idle_cycles;
  const sc_core::sc_time& now = sc_core::sc_time_stamp();
  if (state_ == State::Idle) {
    const Cycle cycles = (now - idle_since_).value() / period_.value();
    counts.idle_cycles += cycles;
    idle_since_ += sc_core::sc_time::from_value(cycles * period_.value());
  } else {
    counts.active_cycles =
        std::max(counts.active_cycles, std::min(clock_.cycle_at(now), clock_.settled()));
  }
  registers_.count(counted_, counts);
  counted_ = counts;
  update_irq();
}

std::uint32_t NpuCore::peek(std::uint32_t offset) const {
  if (offset == reg::QREAD && state_ != State::Idle && !reset_requested_)
    return pipeline_.read_offset();
  return registers_.read(offset) |
         (offset == reg::STATUS && in_reset_ ? reg::status::kResetStatus : 0);
}

std::uint32_t NpuCore::read(std::uint32_t offset) {
  if (registers_.pmu().enabled() || registers_.is_pmu_register(offset)) update_pmu();
  return peek(offset);
}

void NpuCore::write(std::uint32_t offset, std::uint32_t value) {
  if (in_reset_) return;
  const bool of_pmu = registers_.is_pmu_register(offset);
  if (registers_.pmu().enabled() || of_pmu) update_pmu();
  const RegisterFile::Request request = registers_.write(offset, value);
  pipeline_.control().stop_requested = registers_.stop_requested();
  update_irq();
  if (of_pmu && state_ == State::Streaming) pmu_watch_.notify(period_);
  if (request == RegisterFile::Request::None) return;
  if (request == RegisterFile::Request::Reset) {
    reset_requested_ = true;
    if (clock_.running()) clock_.halt();
  }
  start_request_ = request == RegisterFile::Request::Reset ? RegisterFile::Request::None : request;
  kick();
}

void NpuCore::hold_in_reset(bool held) {
  if (held) write(reg::RESET, 0);
  in_reset_ = held;
}

}  // namespace npusim::sim
