// The NPU as a module for a SystemC platform of your own.
#pragma once

#include <npusim/sim/timed_device.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <systemc>
#include <tlm>
#include <vector>

namespace npusim::sim {

struct NpuOptions {
  TimedOptions timed;
  std::uint64_t cycle_limit = kDefaultCycleLimit;  // of each stream
  // They see register accesses, streams and commands, and must outlive the module.
  std::vector<DeviceObserver*> observers;
};

// A reset input that may stay unbound.
using ResetPort =
    sc_core::sc_port<sc_core::sc_signal_in_if<bool>, 1, sc_core::SC_ZERO_OR_MORE_BOUND>;

class PlatformNpu;

// With Bus::Tlm, every burst is a non-blocking transaction, and time comes from the memories. The
// System then gives only the clock.
//
// With Bus::Formula, data moves through DMI where the memory grants it, and otherwise through
// b_transport. Time comes from the System alone, and the units run ahead of the kernel by at most
// the TLM global quantum.
class Npu : public sc_core::sc_module {
 public:
  // Aligned 32-bit accesses at the offsets of <npusim/model/registers.h>.
  tlm::tlm_target_socket<32> registers;
  // Both must be bound. The stream and the regions choose theirs by QCONFIG and REGIONCFG.
  tlm::tlm_initiator_socket<32> axi0;
  tlm::tlm_initiator_socket<32> axi1;
  sc_core::sc_out<bool> irq;
  // The NPU is held in reset while it is high.
  ResetPort reset;

  // Throws Error for a system or a design that is not valid.
  Npu(const sc_core::sc_module_name& name, const NpuConfig& config, const System& system,
      const NpuOptions& options = {});
  ~Npu() override;

  // What STATUS cannot say about the last stream's fault.
  const std::optional<Fault>& fault() const;
  // Of the last stream, once it has ended.
  const Profile& profile() const;
  // For the streams that start from now on. Throws Error.
  void set_system(const System& system);
  // Adds each unit's and port's signals to the file.
  void trace(sc_core::sc_trace_file* file) const override;
  // For a Sanitizer or a Recorder, which look at the bytes that you give to its
  // Memory::map_borrowed(). It lets no time pass: that is the kernel's job.
  Device& device();

 private:
  std::unique_ptr<PlatformNpu> inside_;
};

// The same with AXI sockets of 64 or 128 bits. Where the NPU has several ports of one kind, the
// socket may be bound to one target for all, or to a target for each. They then take turns every
// 256 bytes of the address space.
template <unsigned kBusBits>
class WideNpu : public sc_core::sc_module {
 public:
  using Socket = tlm::tlm_initiator_socket<kBusBits, tlm::tlm_base_protocol_types, 0>;

  tlm::tlm_target_socket<32> registers;
  Socket axi0;
  Socket axi1;
  sc_core::sc_out<bool> irq;
  ResetPort reset;

  WideNpu(const sc_core::sc_module_name& name, const NpuConfig& config, const System& system,
          const NpuOptions& options = {});
  ~WideNpu() override;

  const std::optional<Fault>& fault() const;
  const Profile& profile() const;
  void set_system(const System& system);
  void trace(sc_core::sc_trace_file* file) const override;
  Device& device();

 private:
  std::unique_ptr<PlatformNpu> inside_;
};

using Npu64 = WideNpu<64>;
using Npu128 = WideNpu<128>;

}  // namespace npusim::sim
