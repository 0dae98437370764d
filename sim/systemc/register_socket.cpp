#include "sim/systemc/register_socket.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "sim/tlm/ram_core.h"

namespace npusim::sim {
namespace {

constexpr unsigned kRegisterBytes = 4;

// The bits of the word at byte `first` of the data that are enabled.
std::uint32_t enabled_bits(const tlm::tlm_generic_payload& payload, unsigned first) {
  std::uint32_t mask = 0;
  for (unsigned i = 0; i < kRegisterBytes; ++i)
    mask |= byte_enabled(payload, first + i) ? 0xFFU << 8 * i : 0;
  return mask;
}

bool caller_can_wait() {
  if (!sc_core::sc_is_running()) return false;
  const sc_core::sc_process_handle caller = sc_core::sc_get_current_process_handle();
  return caller.valid() && caller.proc_kind() == sc_core::SC_THREAD_PROC_;
}

}  // namespace

RegisterSocket::RegisterSocket(const sc_core::sc_module_name& name,
                               tlm::tlm_target_socket<32>& socket, Device& device,
                               const NpuCore& core)
    : sc_module(name), device_(device), core_(core), responder_(socket.get_base_port(), wake_) {
  socket.bind(*this);
  SC_METHOD(on_wake);
  sensitive << wake_;
  dont_initialize();
}

tlm::tlm_response_status RegisterSocket::check(const tlm::tlm_generic_payload& payload) const {
  const RegisterMap& map = core_.registers().map();
  if (payload.get_address() >= map.layout().block_bytes ||
      payload.get_address() % kRegisterBytes != 0) {
    return tlm::TLM_ADDRESS_ERROR_RESPONSE;
  }
  // One word, or a stream of words through one register.
  if (spanned_bytes(payload) != kRegisterBytes || payload.get_data_length() % kRegisterBytes != 0) {
    return tlm::TLM_BURST_ERROR_RESPONSE;
  }
  if (payload.get_byte_enable_ptr() == nullptr) return tlm::TLM_OK_RESPONSE;
  if (payload.get_byte_enable_length() == 0) return tlm::TLM_BYTE_ENABLE_ERROR_RESPONSE;

  // Part of a word can be merged only into a register that just keeps what is written.
  const RegisterSpec* spec = map.find(static_cast<std::uint32_t>(payload.get_address()));
  const bool has_effects = spec != nullptr && (spec->access == RegisterSpec::Access::Control ||
                                               spec->access == RegisterSpec::Access::Pmu);
  for (unsigned first = 0; first < payload.get_data_length(); first += kRegisterBytes) {
    const std::uint32_t mask = enabled_bits(payload, first);
    if (payload.is_write() && has_effects && mask != 0 && mask != ~0U) {
      return tlm::TLM_BYTE_ENABLE_ERROR_RESPONSE;
    }
  }
  return tlm::TLM_OK_RESPONSE;
}

void RegisterSocket::apply(const Write& write) {
  device_.write32(write.offset,
                  (write.value & write.mask) | (core_.peek(write.offset) & ~write.mask));
}

void RegisterSocket::apply_due_writes(Ticks now) {
  while (!writes_.empty() && writes_.begin()->first <= now) {
    apply(writes_.extract(writes_.begin()).mapped());
  }
}

void RegisterSocket::access(tlm::tlm_generic_payload& payload, Ticks time) {
  const Ticks now = now_in_ticks();
  apply_due_writes(now);

  payload.set_response_status(check(payload));
  if (payload.is_response_error()) return;
  const auto offset = static_cast<std::uint32_t>(payload.get_address());
  for (unsigned first = 0; first < payload.get_data_length(); first += kRegisterBytes) {
    const std::uint32_t mask = enabled_bits(payload, first);
    if (mask == 0 || (!payload.is_read() && !payload.is_write())) continue;
    unsigned char* const data = payload.get_data_ptr() + first;
    std::uint32_t value = 0;
    std::memcpy(&value, data, kRegisterBytes);
    if (payload.is_read()) {
      value = (device_.read32(offset) & mask) | (value & ~mask);
      std::memcpy(data, &value, kRegisterBytes);
    } else if (time > now) {
      writes_.emplace(time, Write{offset, value, mask});
      notify_at(wake_, time);
    } else {
      apply({offset, value, mask});
    }
  }
}

void RegisterSocket::b_transport(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay) {
  if (delay != sc_core::SC_ZERO_TIME && caller_can_wait()) {
    sc_core::wait(std::exchange(delay, sc_core::SC_ZERO_TIME));
  }
  access(payload, now_in_ticks() + delay.value());
}

tlm::tlm_sync_enum RegisterSocket::nb_transport_fw(tlm::tlm_generic_payload& payload,
                                                   tlm::tlm_phase& phase, sc_core::sc_time& delay) {
  if (phase == tlm::END_RESP) return responder_.end_response(delay);
  if (phase != tlm::BEGIN_REQ) return tlm::TLM_ACCEPTED;
  const Ticks now = now_in_ticks();
  if (delay == sc_core::SC_ZERO_TIME && responder_.free() <= now) {
    access(payload, now);
    return tlm::TLM_COMPLETED;
  }
  hold(payload);
  request_ = &payload;
  request_time_ = now + delay.value();
  notify_at(wake_, request_time_);
  return tlm::TLM_ACCEPTED;
}

void RegisterSocket::on_wake() {
  const Ticks now = now_in_ticks();
  apply_due_writes(now);
  if (request_ != nullptr && std::max(request_time_, responder_.free()) <= now) {
    tlm::tlm_generic_payload& payload = *std::exchange(request_, nullptr);
    access(payload, now);
    responder_.respond(payload);
    let_go(payload);
  }
  if (request_ != nullptr) notify_at(wake_, std::max(request_time_, responder_.free()));
  if (!writes_.empty()) notify_at(wake_, writes_.begin()->first);
}

unsigned RegisterSocket::transport_dbg(tlm::tlm_generic_payload& payload) {
  const std::uint64_t address = payload.get_address();
  if (!payload.is_read() || payload.get_data_length() < kRegisterBytes ||
      address % kRegisterBytes != 0 || address >= core_.registers().map().layout().block_bytes) {
    return 0;
  }
  const std::uint32_t value = core_.peek(static_cast<std::uint32_t>(address));
  std::memcpy(payload.get_data_ptr(), &value, sizeof value);
  return sizeof value;
}

}  // namespace npusim::sim
