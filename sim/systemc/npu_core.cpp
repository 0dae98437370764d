#include "sim/systemc/npu_core.h"

#include <cstring>
#include <utility>

namespace npusim::sim {
namespace {

using sc_core::sc_time;

tlm::tlm_response_status check_register_access(const RegisterFile& registers,
                                               const tlm::tlm_generic_payload& payload) {
  if (payload.get_address() >= registers.map().layout().block_bytes ||
      payload.get_address() % 4 != 0) {
    return tlm::TLM_ADDRESS_ERROR_RESPONSE;
  }
  if (payload.get_data_length() != 4) return tlm::TLM_BURST_ERROR_RESPONSE;
  if (payload.get_byte_enable_ptr() != nullptr) return tlm::TLM_BYTE_ENABLE_ERROR_RESPONSE;
  return tlm::TLM_OK_RESPONSE;
}

}  // namespace

NpuCore::NpuCore(const sc_core::sc_module_name& name, Npu& npu, const NpuConfig& config,
                 const System& system, const NpuOptions& options, const sc_time& period,
                 const std::vector<DeviceObserver*>& observers)
    : sc_module(name),
      irq_(npu.irq),
      observers_(observers),
      period_(period),
      registers_(config),
      bus_(npu.axi0, npu.axi1, setup_),
      pipeline_(config, system, options.timed, bus_, observers_) {
  npu.registers.bind(*this);
  pipeline_.control().cycle_limit = options.cycle_limit;
  SC_METHOD(drive_irq);
  sensitive << irq_changed_;
}

void NpuCore::kick() {
  if (state_ == State::Paused) state_ = State::Streaming;
  kick_.notify(sc_core::SC_ZERO_TIME);
}

void NpuCore::drive_irq() { irq_.write(irq_level_); }

void NpuCore::update_irq() {
  if (std::exchange(irq_level_, registers_.irq()) != irq_level_) {
    irq_changed_.notify(sc_core::SC_ZERO_TIME);
  }
}

Cycle NpuCore::cycle_at(const sc_time& time) const {
  return (time - stream_start_).value() / period_.value();
}

sc_time NpuCore::time_until(Cycle cycle) const {
  const sc_time then = stream_start_ + sc_time::from_value(period_.value() * cycle);
  return then > sc_core::sc_time_stamp() ? then - sc_core::sc_time_stamp() : sc_core::SC_ZERO_TIME;
}

std::optional<sc_time> NpuCore::advance() {
  while (true) {
    take_requests();
    if (state_ != State::Streaming) return std::nullopt;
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
    state_ = State::Idle;
    event_.reset();
    pipeline_.reset_registers();
  }
  const Request request = std::exchange(start_request_, Request::None);
  if (request == Request::None) return;
  update_pmu();
  setup_ = registers_.setup();
  pipeline_.start(setup_, request == Request::Resume);
  counted_ = {};
  state_ = State::Streaming;
  stream_start_ = sc_core::sc_time_stamp();
  for (DeviceObserver* observer : observers_) observer->on_stream_start(setup_);
}

std::optional<StreamEvent> NpuCore::run_pipeline() {
  pipeline_.control().stop_requested = registers_.stop_requested();
  std::optional<StreamEvent> event;
  try {
    event = pipeline_.run_until(horizon());
  } catch (const sc_core::sc_unwind_exception&) {
    throw;
  } catch (const std::exception& error) {
    on_exception(error);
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
      if (pauses_at_irq()) state_ = State::Paused;
      return registers_.raise_irq(event.mask);
    case StreamEvent::Kind::Stop:
      registers_.stop(event.mask);
      break;
    case StreamEvent::Kind::Fault:
      registers_.fail(event.fault);
      break;
  }
  state_ = State::Idle;
  const Fault* fault = registers_.fault() ? &*registers_.fault() : nullptr;
  for (DeviceObserver* observer : observers_) observer->on_stream_end(fault);
}

void NpuCore::update_pmu() {
  const Cycle now = sc_core::sc_time_stamp().value() / period_.value();
  PmuCounts counts = pipeline_.counts();
  counts.active_cycles = counted_.active_cycles;
  counts.idle_cycles = counted_.idle_cycles;
  (state_ == State::Idle ? counts.idle_cycles : counts.active_cycles) +=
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
  payload.set_response_status(check_register_access(registers_, payload));
  if (payload.is_response_error()) return;
  const auto offset = static_cast<std::uint32_t>(payload.get_address());
  if (registers_.pmu().enabled() || registers_.is_pmu_register(offset)) update_pmu();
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
  if (!payload.is_read() || check_register_access(registers_, payload) != tlm::TLM_OK_RESPONSE)
    return 0;
  const std::uint32_t value = registers_.read(static_cast<std::uint32_t>(payload.get_address()));
  std::memcpy(payload.get_data_ptr(), &value, sizeof value);
  return sizeof value;
}

}  // namespace npusim::sim
