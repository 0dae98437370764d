#include "sim/systemc/npu_core.h"

#include <cstring>
#include <utility>

namespace npusim::sim {
namespace {

using sc_core::sc_time;

constexpr std::size_t kThreadStackBytes = 1 << 20;  // memories, observers and RTL all run on it

const System& validated(const System& system) {
  system.validate();
  return system;
}

sc_time clock_period(const System& system) {
  return std::max(sc_time(1 / system.clock_mhz, sc_core::SC_US), sc_time::from_value(1));
}

tlm::tlm_response_status check_register_access(const tlm::tlm_generic_payload& payload) {
  if (payload.get_address() >= reg::kBlockBytes || payload.get_address() % 4 != 0) {
    return tlm::TLM_ADDRESS_ERROR_RESPONSE;
  }
  if (payload.get_data_length() != 4) return tlm::TLM_BURST_ERROR_RESPONSE;
  if (payload.get_byte_enable_ptr() != nullptr) return tlm::TLM_BYTE_ENABLE_ERROR_RESPONSE;
  return tlm::TLM_OK_RESPONSE;
}

}  // namespace

NpuCore::NpuCore(const sc_core::sc_module_name& name, Npu& npu, const NpuConfig& config,
                 const System& system, const NpuOptions& options, const NpuHost* host)
    : sc_module(name),
      irq_(npu.irq),
      hosted_(host != nullptr),
      own_observers_(options.observers),
      observers_(hosted_ ? host->observers : own_observers_),
      // Nobody sees a host's time, and one tick per cycle takes longest to overflow.
      period_(hosted_ ? sc_time::from_value(1) : clock_period(validated(system))),
      registers_(config),
      bus_(npu.axi0, npu.axi1, setup_),
      pipeline_(config, system, options.timed, bus_, observers_) {
  npu.registers.bind(*this);
  pipeline_.control().cycle_limit = options.cycle_limit;
  if (hosted_) {
    pipeline_.control().interrupted = &host->interrupted;
    SC_METHOD(run_as_method);
  } else {
    SC_THREAD(run_as_thread);
    set_stack_size(kThreadStackBytes);
  }
  SC_METHOD(drive_irq);
  sensitive << irq_changed_;
}

void NpuCore::run_as_thread() {
  while (true) {
    if (const std::optional<sc_time> delay = advance()) {
      wait(*delay, kick_);
    } else {
      wait(kick_);
    }
  }
}

void NpuCore::run_as_method() {
  if (const std::optional<sc_time> delay = advance()) {
    next_trigger(*delay);
  } else {
    next_trigger(kick_);
  }
}

void NpuCore::kick() {
  held_ = false;
  kick_.notify(sc_core::SC_ZERO_TIME);
}

void NpuCore::drive_irq() { irq_.write(irq_level_); }

void NpuCore::update_irq() {
  if (std::exchange(irq_level_, registers_.irq()) != irq_level_) {
    irq_changed_.notify(sc_core::SC_ZERO_TIME);
  }
}

sc_time NpuCore::time_until(Cycle cycle) const {
  const sc_time then = stream_start_ + sc_time::from_value(period_.value() * cycle);
  return then > sc_core::sc_time_stamp() ? then - sc_core::sc_time_stamp() : sc_core::SC_ZERO_TIME;
}

std::optional<sc_time> NpuCore::advance() {
  while (true) {
    take_requests();
    if (!streaming_ || held_) return std::nullopt;
    const sc_time delay = time_until(event_ ? pipeline_.now() : pipeline_.next_step());
    if (delay != sc_core::SC_ZERO_TIME) return delay;
    if (event_) {
      apply(*std::exchange(event_, std::nullopt));
    } else {
      event_ = run_pipeline();
      if (registers_.pmu().enabled()) update_pmu();
    }
    update_irq();
  }
}

void NpuCore::take_requests() {
  using Request = RegisterFile::Request;
  if (std::exchange(reset_requested_, false)) {
    streaming_ = false;
    event_.reset();
    pipeline_.reset_registers();
  }
  const Request request = std::exchange(start_request_, Request::None);
  if (request == Request::None) return;
  update_pmu();
  setup_ = registers_.setup();
  pipeline_.start(setup_, request == Request::Resume);
  counted_ = {};
  streaming_ = true;
  stream_start_ = sc_core::sc_time_stamp();
  for (DeviceObserver* observer : observers_) observer->on_stream_start(setup_);
}

std::optional<StreamEvent> NpuCore::run_pipeline() {
  Cycle horizon = kNever;
  if (!hosted_) {
    const sc_time ahead = sc_core::sc_time_stamp() + tlm::tlm_global_quantum::instance().get();
    horizon = (ahead - stream_start_).value() / period_.value();
  }
  pipeline_.control().stop_requested = registers_.stop_requested();
  std::optional<StreamEvent> event;
  try {
    event = pipeline_.run_until(horizon);
  } catch (const sc_core::sc_unwind_exception&) {
    throw;
  } catch (const std::exception& error) {
    // One that left a hosted process would ruin its kernel; in a platform, reports are the user's.
    if (!hosted_ && dynamic_cast<const sc_core::sc_report*>(&error) != nullptr) throw;
    exception_ = std::current_exception();
    event = pipeline_.abort({.kind = FaultKind::Interrupted, .cause = error.what()});
  }
  if (!reset_requested_) registers_.set_read_offset(pipeline_.read_offset());
  return event;
}

void NpuCore::apply(const StreamEvent& event) {
  update_pmu();
  switch (event.kind) {
    case StreamEvent::Kind::PmuMask:
      return registers_.pmu().mask(event.mask);
    case StreamEvent::Kind::Irq:
      held_ = hosted_;
      return registers_.raise_irq(event.mask);
    case StreamEvent::Kind::Stop:
      registers_.stop(event.mask);
      break;
    case StreamEvent::Kind::Fault:
      registers_.fail(event.fault);
      break;
  }
  streaming_ = false;
  const Fault* fault = registers_.fault() ? &*registers_.fault() : nullptr;
  for (DeviceObserver* observer : observers_) observer->on_stream_end(fault);
}

void NpuCore::update_pmu() {
  const Cycle now = sc_core::sc_time_stamp().value() / period_.value();
  PmuCounts counts = pipeline_.counts();
  counts.active_cycles = counted_.active_cycles;
  counts.idle_cycles = counted_.idle_cycles;
  (streaming_ ? counts.active_cycles : counts.idle_cycles) +=
      now - std::exchange(counted_until_, now);
  registers_.count(counted_, counts);
  counted_ = counts;
  update_irq();
}

void NpuCore::write_register(std::uint32_t offset, std::uint32_t value) {
  using Request = RegisterFile::Request;
  const Request request = registers_.write(offset, value);
  update_irq();
  if (request == Request::None) return;
  reset_requested_ |= request == Request::Reset;
  start_request_ = request == Request::Reset ? Request::None : request;
  kick();
}

void NpuCore::b_transport(tlm::tlm_generic_payload& payload, sc_time& /*delay*/) {
  payload.set_response_status(check_register_access(payload));
  if (payload.is_response_error()) return;
  const auto offset = static_cast<std::uint32_t>(payload.get_address());
  if (registers_.pmu().enabled() || Pmu::owns(offset)) update_pmu();
  std::uint32_t value = 0;
  if (payload.is_read()) {
    value = registers_.read(offset);
    std::memcpy(payload.get_data_ptr(), &value, sizeof value);
  } else if (payload.is_write()) {
    std::memcpy(&value, payload.get_data_ptr(), sizeof value);
    write_register(offset, value);
  }
}

tlm::tlm_sync_enum NpuCore::nb_transport_fw(tlm::tlm_generic_payload& payload,
                                            tlm::tlm_phase& phase, sc_time& delay) {
  if (phase == tlm::BEGIN_REQ) b_transport(payload, delay);
  return tlm::TLM_COMPLETED;
}

unsigned NpuCore::transport_dbg(tlm::tlm_generic_payload& payload) {
  if (!payload.is_read() || check_register_access(payload) != tlm::TLM_OK_RESPONSE) return 0;
  const std::uint32_t value = registers_.read(static_cast<std::uint32_t>(payload.get_address()));
  std::memcpy(payload.get_data_ptr(), &value, sizeof value);
  return sizeof value;
}

Npu::Npu(const sc_core::sc_module_name& name, const NpuConfig& config, const System& system,
         const NpuOptions& options)
    : Npu(name, config, system, options, nullptr) {}

Npu::Npu(const sc_core::sc_module_name& name, const NpuConfig& config, const System& system,
         const NpuOptions& options, const NpuHost* host)
    : sc_module(name),
      registers("registers"),
      axi0("axi0"),
      axi1("axi1"),
      irq("irq"),
      core_(std::make_unique<NpuCore>("core", *this, config, system, options, host)) {}

Npu::~Npu() = default;

const std::optional<Fault>& Npu::fault() const { return core_->registers().fault(); }

const Profile& Npu::profile() const { return core_->pipeline().profile(); }

}  // namespace npusim::sim
