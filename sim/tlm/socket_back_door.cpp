#include "sim/tlm/socket_back_door.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <string>

namespace npusim::sim {
namespace {

constexpr std::uint64_t kAxiPageBytes = 4096;  // no AXI transaction crosses one

}  // namespace

DeviceFault error_response(const Access& access, const StreamSetup& setup,
                           const tlm::tlm_generic_payload& payload) {
  std::string reason = fmt::format("the memory answered {}", payload.get_response_string());
  if (access.region >= 0 && access.region_base == 0) {
    reason += fmt::format("; BASEP{0} is 0, so region {0} seems not to be bound", access.region);
  }
  return bus_fault(access, setup, reason);
}

tlm::tlm_fw_transport_if<>& SocketBackDoor::aim(const Access& access, std::uint64_t address,
                                                std::uint8_t* data) {
  InitiatorPort& socket =
      *sockets_[access.region < 0 ? setup_.stream_port() : setup_.region_port(access.region)];
  const std::uint64_t unit = socket.size() == 1 ? kAxiPageBytes : kMaxBurstBytes;
  const auto bytes = static_cast<unsigned>(
      data == nullptr ? 0 : std::min(access.range.end - address, unit - address % unit));
  payload_.set_command(access.write ? tlm::TLM_WRITE_COMMAND : tlm::TLM_READ_COMMAND);
  payload_.set_address(address);
  payload_.set_data_ptr(data);
  payload_.set_data_length(bytes);
  payload_.set_streaming_width(bytes);
  payload_.set_dmi_allowed(false);
  payload_.set_response_status(tlm::TLM_INCOMPLETE_RESPONSE);
  return *socket[static_cast<int>(target_for(address, socket.size()))];
}

std::uint8_t* SocketBackDoor::direct(const Access& access) {
  const ByteRange& range = access.range;
  tlm::tlm_dmi dmi;
  if (!aim(access, range.begin, nullptr).get_direct_mem_ptr(payload_, dmi)) return nullptr;
  const bool allowed = access.write ? dmi.is_write_allowed() : dmi.is_read_allowed();
  const bool covered = dmi.get_start_address() <= range.begin && range.begin <= range.end &&
                       (range.empty() || range.end - 1 <= dmi.get_end_address());
  if (!allowed || !covered) return nullptr;
  return dmi.get_dmi_ptr() + (range.begin - dmi.get_start_address());
}

void SocketBackDoor::copy(const Access& access, std::uint8_t* data) {
  for (std::uint64_t address = access.range.begin; address < access.range.end;
       address += payload_.get_data_length()) {
    sc_core::sc_time delay;
    aim(access, address, data + (address - access.range.begin)).b_transport(payload_, delay);
    if (payload_.is_response_error()) {
      Access failed = access;
      failed.range = {address, address + payload_.get_data_length()};
      throw error_response(failed, setup_, payload_);
    }
  }
}

bool SocketBackDoor::peek(const Access& access, std::uint8_t* data) {
  if (const std::uint8_t* bytes = direct(access)) {
    std::memcpy(data, bytes, access.range.size());
    return true;
  }
  for (std::uint64_t address = access.range.begin; address < access.range.end;) {
    const unsigned read =
        aim(access, address, data + (address - access.range.begin)).transport_dbg(payload_);
    if (read == 0) return false;
    address += read;
  }
  return true;
}

}  // namespace npusim::sim
