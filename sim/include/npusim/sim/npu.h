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
  // They see streams and commands, and must outlive the module. The host's side is yours.
  std::vector<DeviceObserver*> observers;
};

class NpuCore;
struct NpuHost;

// Data moves through DMI where the memory grants it, and otherwise through b_transport. Timing
// comes from the System alone: the delays that a memory returns are not added to it. The units run
// ahead of the kernel's time by at most the TLM global quantum.
class Npu : public sc_core::sc_module {
 public:
  // Aligned 32-bit accesses at the offsets of <npusim/model/registers.h>.
  tlm::tlm_target_socket<32> registers;
  // Both must be bound. The stream and the regions choose theirs by QCONFIG and REGIONCFG.
  tlm::tlm_initiator_socket<32> axi0;
  tlm::tlm_initiator_socket<32> axi1;
  sc_core::sc_out<bool> irq;

  // Throws Error for a system that is not valid.
  Npu(const sc_core::sc_module_name& name, const NpuConfig& config, const System& system,
      const NpuOptions& options = {});
  ~Npu() override;

  // What STATUS cannot say about the last stream's fault.
  const std::optional<Fault>& fault() const;
  // Of the last stream, once it has ended.
  const Profile& profile() const;

 private:
  friend class Platform;
  Npu(const sc_core::sc_module_name& name, const NpuConfig& config, const System& system,
      const NpuOptions& options, const NpuHost* host);

  std::unique_ptr<NpuCore> core_;
};

}  // namespace npusim::sim
