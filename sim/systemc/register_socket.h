#pragma once

#include <npusim/model/device.h>

#include <map>
#include <tlm>

#include "sim/systemc/npu_core.h"
#include "sim/tlm/base_protocol.h"

namespace npusim::sim {

// The target behind the register socket. An access takes effect at the caller's own time: the
// kernel's, plus the offset that comes with the call.
class RegisterSocket final : public sc_core::sc_module, public tlm::tlm_fw_transport_if<> {
 public:
  // Accesses go through the device, so that its observers see them.
  RegisterSocket(const sc_core::sc_module_name& name, tlm::tlm_target_socket<32>& socket,
                 Device& device, const NpuCore& core);

  void b_transport(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay) override;
  tlm::tlm_sync_enum nb_transport_fw(tlm::tlm_generic_payload& payload, tlm::tlm_phase& phase,
                                     sc_core::sc_time& delay) override;
  unsigned transport_dbg(tlm::tlm_generic_payload& payload) override;
  bool get_direct_mem_ptr(tlm::tlm_generic_payload& /*payload*/, tlm::tlm_dmi& /*dmi*/) override {
    return false;
  }

 private:
  struct Write {
    std::uint32_t offset = 0;
    std::uint32_t value = 0;
    std::uint32_t mask = 0;  // the enabled bits
  };

  SC_HAS_PROCESS(RegisterSocket);
  tlm::tlm_response_status check(const tlm::tlm_generic_payload& payload) const;
  // Writes take effect at `time`, and reads now.
  void access(tlm::tlm_generic_payload& payload, Ticks time);
  void apply(const Write& write);
  void apply_due_writes(Ticks now);
  void on_wake();

  Device& device_;
  const NpuCore& core_;
  sc_core::sc_event wake_;
  Responder responder_;
  std::multimap<Ticks, Write> writes_;           // of callers that could not wait for their time
  tlm::tlm_generic_payload* request_ = nullptr;  // a non-blocking one that is open
  Ticks request_time_ = 0;
};

}  // namespace npusim::sim
