// Memory and interconnect modules for a platform around the NPU. They speak TLM-2.0's base
// protocol, blocking and non-blocking, and pass DMI and debug transport on. Sockets have 32, 64 or
// 128 bits. Constructors throw Error.
#pragma once

#include <npusim/sim/system.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <systemc>
#include <tlm>

namespace npusim::sim {

class AdapterCore;
class ArbiterCore;
class RamCore;

// Zeroed bytes from address `base` on, which answer at once. A TimingAdapter gives them a speed.
template <unsigned kBusBits>
class Ram : public sc_core::sc_module {
 public:
  tlm::tlm_target_socket<kBusBits> socket;

  Ram(const sc_core::sc_module_name& name, std::uint64_t base, std::size_t size);
  ~Ram() override;

  std::span<std::uint8_t> bytes();

 private:
  std::unique_ptr<RamCore> core_;
};

// Makes the target behind it at least as slow as a port of a System says, and passes one beat per
// cycle in each direction. Its first pulse starts at time 0. A blocking call gets the latency
// alone.
template <unsigned kBusBits>
class TimingAdapter : public sc_core::sc_module {
 public:
  tlm::tlm_target_socket<kBusBits> input;
  tlm::tlm_initiator_socket<kBusBits> output;

  // It may stand for several `ports` side by side, each with that timing.
  TimingAdapter(const sc_core::sc_module_name& name, const PortTiming& timing,
                const sc_core::sc_time& period, int beat_bytes = kBusBits / 8, int ports = 1);
  ~TimingAdapter() override;

 private:
  std::unique_ptr<AdapterCore> core_;
};

// Shares one target among several initiators, in turn. Each transaction holds the bus for a cycle
// per beat, whether it reads or writes. A blocking call gets that time, but waits for nobody.
template <unsigned kBusBits>
class Arbiter : public sc_core::sc_module {
 public:
  sc_core::sc_vector<tlm::tlm_target_socket<kBusBits>> inputs;
  tlm::tlm_initiator_socket<kBusBits> output;

  Arbiter(const sc_core::sc_module_name& name, std::size_t initiators,
          const sc_core::sc_time& period, int beat_bytes = kBusBits / 8);
  ~Arbiter() override;

 private:
  std::unique_ptr<ArbiterCore> core_;
};

}  // namespace npusim::sim
