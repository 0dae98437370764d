#include <fmt/format.h>
#include <npusim/model/error.h>
#include <npusim/sim/memories.h>

#include <algorithm>
#include <vector>

#include "sim/system/port_fields.h"
#include "sim/tlm/adapter_core.h"
#include "sim/tlm/arbiter_core.h"
#include "sim/tlm/ram_core.h"

namespace npusim::sim {

class RamCore final : public InstantTarget {
 public:
  RamCore(std::uint64_t base, std::size_t size) : bytes(size), base_(base) {}

  void b_transport(tlm::tlm_generic_payload& payload, sc_core::sc_time& /*delay*/) override {
    if (room(payload) == 0 || room(payload) < spanned_bytes(payload)) {
      return payload.set_response_status(tlm::TLM_ADDRESS_ERROR_RESPONSE);
    }
    if (payload.get_byte_enable_ptr() != nullptr && payload.get_byte_enable_length() == 0) {
      return payload.set_response_status(tlm::TLM_BYTE_ENABLE_ERROR_RESPONSE);
    }
    access_bytes(payload, at(payload));
    payload.set_dmi_allowed(true);
    payload.set_response_status(tlm::TLM_OK_RESPONSE);
  }

  bool get_direct_mem_ptr(tlm::tlm_generic_payload& payload, tlm::tlm_dmi& dmi) override {
    if (room(payload) == 0) return false;
    dmi.set_dmi_ptr(bytes.data());
    dmi.set_start_address(base_);
    dmi.set_end_address(base_ + bytes.size() - 1);
    dmi.allow_read_write();
    return true;
  }

  unsigned transport_dbg(tlm::tlm_generic_payload& payload) override {
    const auto count =
        static_cast<unsigned>(std::min<std::uint64_t>(room(payload), payload.get_data_length()));
    if (count == 0) return 0;
    if (payload.is_read()) std::copy_n(at(payload), count, payload.get_data_ptr());
    if (payload.is_write()) std::copy_n(payload.get_data_ptr(), count, at(payload));
    return count;
  }

  std::vector<std::uint8_t> bytes;

 private:
  // The bytes from the transaction's address to the end; 0 if it is outside.
  std::uint64_t room(const tlm::tlm_generic_payload& payload) const {
    return bytes.size() - std::min<std::uint64_t>(bytes.size(), payload.get_address() - base_);
  }
  std::uint8_t* at(const tlm::tlm_generic_payload& payload) {
    return &bytes[payload.get_address() - base_];
  }

  std::uint64_t base_;
};

namespace {

void check_period(const sc_core::sc_module& module, const sc_core::sc_time& period) {
  if (period == sc_core::SC_ZERO_TIME) {
    throw Error(fmt::format("the clock period of {} is 0", module.name()));
  }
}

}  // namespace

template <unsigned kBusBits>
Ram<kBusBits>::Ram(const sc_core::sc_module_name& name, std::uint64_t base, std::size_t size)
    : sc_module(name), socket("socket"), core_(std::make_unique<RamCore>(base, size)) {
  socket.bind(*core_);
}

template <unsigned kBusBits>
Ram<kBusBits>::~Ram() = default;

template <unsigned kBusBits>
std::span<std::uint8_t> Ram<kBusBits>::bytes() {
  return core_->bytes;
}

template <unsigned kBusBits>
TimingAdapter<kBusBits>::TimingAdapter(const sc_core::sc_module_name& name,
                                       const PortTiming& timing, const sc_core::sc_time& period,
                                       int beat_bytes, int ports)
    : sc_module(name), input("input"), output("output") {
  validate_port(timing, this->name());
  check_period(*this, period);
  if (beat_bytes < 1 || ports < 1) {
    throw Error(fmt::format("{} needs at least one port, and one byte in a beat", this->name()));
  }
  core_ = std::make_unique<AdapterCore>("core", output.get_base_port());
  core_->configure(timing, period, beat_bytes, ports);
  input.bind(core_->add_entrance(input.get_base_port()));
  output.bind(*core_);
}

template <unsigned kBusBits>
TimingAdapter<kBusBits>::~TimingAdapter() = default;

template <unsigned kBusBits>
Arbiter<kBusBits>::Arbiter(const sc_core::sc_module_name& name, std::size_t initiators,
                           const sc_core::sc_time& period, int beat_bytes)
    : sc_module(name), inputs("inputs", initiators), output("output") {
  check_period(*this, period);
  if (beat_bytes < 1)
    throw Error(fmt::format("{} needs at least one byte in a beat", this->name()));
  core_ = std::make_unique<ArbiterCore>("core", output.get_base_port(), period, beat_bytes);
  for (auto& input : inputs) input.bind(core_->add_entrance(input.get_base_port()));
  output.bind(*core_);
}

template <unsigned kBusBits>
Arbiter<kBusBits>::~Arbiter() = default;

template class Ram<32>;
template class Ram<64>;
template class Ram<128>;
template class TimingAdapter<32>;
template class TimingAdapter<64>;
template class TimingAdapter<128>;
template class Arbiter<32>;
template class Arbiter<64>;
template class Arbiter<128>;

}  // namespace npusim::sim
