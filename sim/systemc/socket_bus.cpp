#include "sim/systemc/socket_bus.h"

#include <fmt/format.h>

#include <algorithm>

namespace npusim::sim {
namespace {

constexpr std::uint64_t kAxiPageBytes = 4096;  // no AXI transaction crosses one

}  // namespace

SocketBus::SocketBus(Socket& axi0, Socket& axi1, const StreamSetup& setup)
    : sockets_{&axi0, &axi1}, setup_(setup) {
  axi0.bind(*this);
  axi1.bind(*this);
  payload_.set_extension(&extension_);
}

SocketBus::~SocketBus() { payload_.clear_extension(&extension_); }

SocketBus::Socket& SocketBus::socket_for(const Access& access) {
  return *sockets_[access.region < 0 ? setup_.stream_port() : setup_.region_port(access.region)];
}

void SocketBus::fill_payload(const Access& access, std::uint64_t address, std::uint8_t* data,
                             unsigned bytes) {
  extension_.access = &access;
  payload_.set_command(access.write ? tlm::TLM_WRITE_COMMAND : tlm::TLM_READ_COMMAND);
  payload_.set_address(address);
  payload_.set_data_ptr(data);
  payload_.set_data_length(bytes);
  payload_.set_streaming_width(bytes);
  payload_.set_dmi_allowed(false);
  payload_.set_response_status(tlm::TLM_INCOMPLETE_RESPONSE);
}

std::uint8_t* SocketBus::direct(const Access& access) {
  const ByteRange& range = access.range;
  fill_payload(access, range.begin, nullptr, 0);
  tlm::tlm_dmi dmi;
  if (!socket_for(access)->get_direct_mem_ptr(payload_, dmi)) return nullptr;
  const bool allowed = access.write ? dmi.is_write_allowed() : dmi.is_read_allowed();
  const bool covered = dmi.get_start_address() <= range.begin && range.begin <= range.end &&
                       (range.empty() || range.end - 1 <= dmi.get_end_address());
  if (!allowed || !covered) return nullptr;
  return dmi.get_dmi_ptr() + (range.begin - dmi.get_start_address());
}

void SocketBus::copy(const Access& access, std::uint8_t* data) {
  for (std::uint64_t address = access.range.begin; address < access.range.end;) {
    const std::uint64_t bytes =
        std::min(access.range.end - address, kAxiPageBytes - address % kAxiPageBytes);
    fill_payload(access, address, data + (address - access.range.begin), bytes);
    sc_core::sc_time delay = sc_core::SC_ZERO_TIME;
    socket_for(access)->b_transport(payload_, delay);
    if (payload_.is_response_error()) {
      std::string reason = fmt::format("the memory answered {}", payload_.get_response_string());
      if (access.region >= 0 && access.region_base == 0) {
        reason +=
            fmt::format("; BASEP{0} is 0, so region {0} seems not to be bound", access.region);
      }
      Access failed = access;
      failed.range = {address, address + bytes};
      throw bus_fault(failed, setup_, reason);
    }
    address += bytes;
  }
}

}  // namespace npusim::sim
