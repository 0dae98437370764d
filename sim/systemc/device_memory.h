// A Device's Memory as the NPU meets it: through the back door, and as a module behind a socket.
#pragma once

#include <algorithm>
#include <memory>
#include <tlm>

#include "sim/tlm/adapter_core.h"
#include "sim/tlm/burst_port.h"
#include "sim/tlm/ram_core.h"
#include "sim/units/operands.h"

namespace npusim::sim {

// The memory map is known here, so a fault can name the buffer as fast mode does.
class DeviceBackDoor final : public BackDoor {
 public:
  DeviceBackDoor(const Memory& memory, const StreamSetup& setup) : space_(memory, setup) {}

  std::uint8_t* direct(const Access& access) override { return space_.resolve(access); }
  void copy(const Access& access, std::uint8_t* data) override {
    std::uint8_t* const bytes = direct(access);
    std::copy_n(access.write ? data : bytes, access.range.size(), access.write ? bytes : data);
  }
  bool peek(const Access& access, std::uint8_t* data) override {
    copy(access, data);
    return true;
  }
  void check(const Access& access) override { direct(access); }

 private:
  MemoryAddressSpace space_;
};

// One kind of port on the TLM bus: the NPU's socket, a timing adapter, and the memory.
class MemoryPath final : public sc_core::sc_module, public tlm::tlm_bw_transport_if<> {
 public:
  MemoryPath(const sc_core::sc_module_name& name, const Memory& memory)
      : sc_module(name), ram_(memory) {
    npu_socket_.bind(*this);
    adapter_input_.bind(adapter_.add_entrance(adapter_input_.get_base_port()));
    adapter_output_.bind(adapter_);
    ram_socket_.bind(ram_);
    npu_socket_.bind(adapter_input_);
    adapter_output_.bind(ram_socket_);
  }

  std::unique_ptr<MemoryPort> make_port(const char* port_name, int index,
                                        const UnitSetting& setting) {
    auto port =
        std::make_unique<BurstPort>(port_name, index, setting, npu_socket_.get_base_port(), false);
    port_ = port.get();
    return port;
  }

  void start(PortTiming timing, const sc_core::sc_time& period, const UnitParameters& parameters,
             int ports) {
    timing.read_latency = parameters.latency(timing.read_latency);
    timing.write_latency = parameters.latency(timing.write_latency);
    adapter_.configure(timing, period, parameters.beat_bytes, ports);
  }

  // No burst of a stream that has faulted may land later, when the host has the memory again.
  void forget() {
    adapter_.forget();
    port_->forget();
  }

 private:
  // Operands were checked when their command was issued. What lies outside a buffer here is the
  // padding of a brick, which reads as zero.
  class DeviceRam final : public InstantTarget {
   public:
    explicit DeviceRam(const Memory& memory) : memory_(memory) {}

    void b_transport(tlm::tlm_generic_payload& payload, sc_core::sc_time& /*delay*/) override {
      const std::uint64_t address = payload.get_address();
      payload.set_response_status(tlm::TLM_OK_RESPONSE);
      if (std::uint8_t* bytes = memory_.find({address, address + payload.get_data_length()})) {
        return access_bytes(payload, bytes);
      }
      for (unsigned i = 0; i < payload.get_data_length(); ++i) {
        std::uint8_t* const byte = memory_.find({address + i, address + i + 1});
        unsigned char& data = payload.get_data_ptr()[i];
        if (payload.is_read()) {
          data = byte != nullptr ? *byte : 0;
        } else if (byte != nullptr && byte_enabled(payload, i)) {
          *byte = data;
        }
      }
    }

   private:
    const Memory& memory_;
  };

  tlm::tlm_sync_enum nb_transport_bw(tlm::tlm_generic_payload& payload, tlm::tlm_phase& phase,
                                     sc_core::sc_time& delay) override {
    return port_->backward(payload, phase, delay);
  }
  void invalidate_direct_mem_ptr(sc_dt::uint64 /*first*/, sc_dt::uint64 /*last*/) override {}

  tlm::tlm_initiator_socket<32> npu_socket_{"npu_socket"};
  tlm::tlm_target_socket<32> adapter_input_{"adapter_input"};
  tlm::tlm_initiator_socket<32> adapter_output_{"adapter_output"};
  tlm::tlm_target_socket<32> ram_socket_{"ram_socket"};
  AdapterCore adapter_{"adapter", adapter_output_.get_base_port()};
  DeviceRam ram_;
  BurstPort* port_ = nullptr;
};

}  // namespace npusim::sim
