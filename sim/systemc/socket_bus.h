#pragma once

#include <array>
#include <tlm>

#include "sim/units/bus.h"

namespace npusim::sim {

// Tells a memory that knows of it which operand a DMI request is for. Others ignore it.
struct AccessExtension : tlm::tlm_extension<AccessExtension> {
  const Access* access = nullptr;

  tlm::tlm_extension_base* clone() const override { return new AccessExtension(*this); }
  void copy_from(const tlm::tlm_extension_base& other) override {
    access = static_cast<const AccessExtension&>(other).access;
  }
};

// The pipeline's way to memory through the two AXI sockets.
class SocketBus final : public Bus, public tlm::tlm_bw_transport_if<> {
 public:
  using Socket = tlm::tlm_initiator_socket<32>;

  // The setup chooses the socket, and is read at each access.
  SocketBus(Socket& axi0, Socket& axi1, const StreamSetup& setup);
  ~SocketBus() override;
  SocketBus(const SocketBus&) = delete;
  SocketBus& operator=(const SocketBus&) = delete;

  std::uint8_t* direct(const Access& access) override;
  void copy(const Access& access, std::uint8_t* data) override;

  void invalidate_direct_mem_ptr(sc_dt::uint64 /*first*/, sc_dt::uint64 /*last*/) override {
    invalidate();
  }
  // Only blocking transport is used, so no memory calls back.
  tlm::tlm_sync_enum nb_transport_bw(tlm::tlm_generic_payload& /*payload*/,
                                     tlm::tlm_phase& /*phase*/,
                                     sc_core::sc_time& /*delay*/) override {
    return tlm::TLM_COMPLETED;
  }

 private:
  Socket& socket_for(const Access& access);
  void fill_payload(const Access& access, std::uint64_t address, std::uint8_t* data,
                    unsigned bytes);

  std::array<Socket*, 2> sockets_;
  const StreamSetup& setup_;
  AccessExtension extension_;
  tlm::tlm_generic_payload payload_;
};

}  // namespace npusim::sim
