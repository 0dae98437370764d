#pragma once

#include <array>
#include <tlm>

#include "sim/tlm/burst_port.h"
#include "sim/units/operands.h"

namespace npusim::sim {

// The fault for a transaction that a memory has refused.
DeviceFault error_response(const Access& access, const StreamSetup& setup,
                           const tlm::tlm_generic_payload& payload);

// Untimed access to a platform's memory through the two AXI sockets: by DMI, blocking transport or
// debug transport.
class SocketBackDoor final : public BackDoor {
 public:
  // The setup chooses the socket, and is read at each access.
  SocketBackDoor(const std::array<InitiatorPort*, 2>& sockets, const StreamSetup& setup)
      : sockets_(sockets), setup_(setup) {}

  std::uint8_t* direct(const Access& access) override;
  void copy(const Access& access, std::uint8_t* data) override;
  bool peek(const Access& access, std::uint8_t* data) override;
  void check(const Access& /*access*/) override {}

 private:
  // Fills in the payload for as much from `address` on as one transaction may carry.
  tlm::tlm_fw_transport_if<>& aim(const Access& access, std::uint64_t address, std::uint8_t* data);

  std::array<InitiatorPort*, 2> sockets_;
  const StreamSetup& setup_;
  tlm::tlm_generic_payload payload_;
};

}  // namespace npusim::sim
