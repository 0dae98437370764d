#include <npusim/sim/npu.h>

#include "sim/systemc/hosted_core.h"

namespace npusim::sim {
namespace {

using sc_core::sc_time;

constexpr std::size_t kThreadStackBytes = 1 << 20;  // memories, observers and RTL all run on it

const System& validated(const System& system) {
  system.validate();
  return system;
}

sc_time clock_period(const System& system) {
  return std::max(sc_time(1 / system.clock_mhz, sc_core::SC_US), sc_time::from_value(1));
}

// The core in a user's platform. It is a thread, since their memory may wait.
class PlatformCore final : public NpuCore {
 public:
  SC_HAS_PROCESS(PlatformCore);
  // The base class only keeps a reference to the observers until the simulation starts.
  PlatformCore(const sc_core::sc_module_name& name, Npu& npu, const NpuConfig& config,
               const System& system, const NpuOptions& options)
      : NpuCore(name, npu, config, system, options, clock_period(validated(system)),
                own_observers_),
        own_observers_(options.observers) {
    SC_THREAD(run);
    set_stack_size(kThreadStackBytes);
  }

 private:
  void run() {
    while (true) {
      const std::optional<sc_time> delay = advance();
      delay ? wait(*delay, kicked()) : wait(kicked());
    }
  }

  Cycle horizon() const override {
    return cycle_at(sc_core::sc_time_stamp() + tlm::tlm_global_quantum::instance().get());
  }
  bool pauses_at_irq() const override { return false; }
  // SystemC's reports are the user's to handle.
  void on_exception(const std::exception& error) override {
    if (dynamic_cast<const sc_core::sc_report*>(&error) != nullptr) throw;
  }

  std::vector<DeviceObserver*> own_observers_;
};

std::unique_ptr<NpuCore> make_core(Npu& npu, const NpuConfig& config, const System& system,
                                   const NpuOptions& options, const NpuHost* host) {
  if (host != nullptr)
    return std::make_unique<HostedCore>("core", npu, config, system, options, *host);
  return std::make_unique<PlatformCore>("core", npu, config, system, options);
}

}  // namespace

Npu::Npu(const sc_core::sc_module_name& name, const NpuConfig& config, const System& system,
         const NpuOptions& options)
    : Npu(name, config, system, options, nullptr) {}

Npu::Npu(const sc_core::sc_module_name& name, const NpuConfig& config, const System& system,
         const NpuOptions& options, const NpuHost* host)
    : sc_module(name),
      registers("registers"),
      axi0("axi0"),
      axi1("axi1"),
      irq("irq"),
      core_(make_core(*this, config, system, options, host)) {}

Npu::~Npu() = default;

const std::optional<Fault>& Npu::fault() const { return core_->registers().fault(); }

const Profile& Npu::profile() const { return core_->pipeline().profile(); }

}  // namespace npusim::sim
