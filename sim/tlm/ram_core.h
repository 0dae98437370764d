#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <tlm>

namespace npusim::sim {

inline bool byte_enabled(const tlm::tlm_generic_payload& payload, unsigned index) {
  const unsigned char* enables = payload.get_byte_enable_ptr();
  return enables == nullptr ||
         enables[index % payload.get_byte_enable_length()] == TLM_BYTE_ENABLED;
}

// The bytes of memory that a transaction spans. A streaming width of 0 counts as none.
inline unsigned spanned_bytes(const tlm::tlm_generic_payload& payload) {
  const unsigned width = payload.get_streaming_width();
  return width != 0 && width < payload.get_data_length() ? width : payload.get_data_length();
}

// Carries out a read or write on the bytes at its address.
inline void access_bytes(tlm::tlm_generic_payload& payload, std::uint8_t* memory) {
  const unsigned length = payload.get_data_length();
  const unsigned width = spanned_bytes(payload);
  unsigned char* const data = payload.get_data_ptr();
  if (!payload.is_read() && !payload.is_write()) return;
  if (payload.get_byte_enable_ptr() == nullptr && width == length) {
    payload.is_read() ? std::memcpy(data, memory, length) : std::memcpy(memory, data, length);
    return;
  }
  for (unsigned i = 0; i < length; ++i) {
    if (!byte_enabled(payload, i)) continue;
    payload.is_read() ? data[i] = memory[i % width] : memory[i % width] = data[i];
  }
}

// A target that completes each transaction in the call that brings it.
class InstantTarget : public tlm::tlm_fw_transport_if<> {
 public:
  tlm::tlm_sync_enum nb_transport_fw(tlm::tlm_generic_payload& payload, tlm::tlm_phase& phase,
                                     sc_core::sc_time& delay) override {
    if (phase != tlm::BEGIN_REQ) return tlm::TLM_ACCEPTED;
    b_transport(payload, delay);
    return tlm::TLM_COMPLETED;
  }
  bool get_direct_mem_ptr(tlm::tlm_generic_payload& /*payload*/, tlm::tlm_dmi& /*dmi*/) override {
    return false;
  }
  unsigned transport_dbg(tlm::tlm_generic_payload& /*payload*/) override { return 0; }
};

}  // namespace npusim::sim
