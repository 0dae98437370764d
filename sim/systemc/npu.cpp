#include <npusim/sim/npu.h>

#include <array>
#include <optional>

#include "sim/firmware/unseen_writes.h"
#include "sim/systemc/npu_core.h"
#include "sim/systemc/register_socket.h"
#include "sim/systemc/tracer.h"
#include "sim/tlm/socket_back_door.h"
#include "sim/units/formula_port.h"

namespace npusim::sim {

// The backward path of one AXI socket.
struct AxiReturn final : tlm::tlm_bw_transport_if<> {
  tlm::tlm_sync_enum nb_transport_bw(tlm::tlm_generic_payload& payload, tlm::tlm_phase& phase,
                                     sc_core::sc_time& delay) override {
    return port != nullptr ? port->backward(payload, phase, delay) : tlm::TLM_COMPLETED;
  }
  void invalidate_direct_mem_ptr(sc_dt::uint64 /*first*/, sc_dt::uint64 /*last*/) override {
    back_door->invalidate();
  }

  BurstPort* port = nullptr;  // null with the formula
  BackDoor* back_door = nullptr;
};

// Joins the IRQ and reset pins to the control block.
class Pins final : public sc_core::sc_module {
 public:
  Pins(const sc_core::sc_module_name& name, NpuCore& core, sc_core::sc_out<bool>& irq,
       ResetPort& reset)
      : sc_module(name), core_(core), irq_(irq), reset_(reset) {
    SC_METHOD(drive_irq);
    sensitive << core.irq_changed();
    SC_METHOD(follow_reset);
    sensitive << reset;
  }

 private:
  SC_HAS_PROCESS(Pins);
  void drive_irq() { irq_.write(core_.registers().irq()); }
  void follow_reset() {
    if (reset_.size() != 0) core_.hold_in_reset(reset_->read());
  }

  NpuCore& core_;
  sc_core::sc_out<bool>& irq_;
  ResetPort& reset_;
};

namespace {

NpuOptions checked(const System& system, const NpuOptions& options) {
  system.validate();
  options.timed.design.validate();
  if (options.timed.waves) throw Error("Waves are for a timed device; call the module's trace()");
  return options;
}

}  // namespace

// All that is inside the module, whatever the width of its sockets. Its parts become the module's
// children. As a Device, it is what observers attach to.
class PlatformNpu final : public Device {
 public:
  template <typename Module>
  PlatformNpu(Module& npu, const NpuConfig& config, const System& system, const NpuOptions& options)
      : Device(config),
        sockets_{&npu.axi0.get_base_port(), &npu.axi1.get_base_port()},
        back_door_(sockets_, setup_),
        pipeline_(config, options.timed, surroundings(options.timed.bus)),
        core_("control", config, system, pipeline_, setup_, observers(), {},
              hooks(options.timed.bus)),
        register_socket_("register_socket", npu.registers, *this, core_),
        pins_("pins", core_, npu.irq, npu.reset),
        tracer_("tracer", pipeline_) {
    for (AxiReturn& path : returns_) path.back_door = &back_door_;
    npu.axi0.bind(returns_[0]);
    npu.axi1.bind(returns_[1]);
    pipeline_.control().cycle_limit = options.cycle_limit;
    pipeline_.control().interrupted = &interrupted();
    for (DeviceObserver* observer : options.observers) add_observer(*observer);
  }

  bool irq() const override { return core_.registers().irq(); }
  const std::optional<Fault>& fault() const override { return core_.registers().fault(); }
  const Profile* profile() const override { return &pipeline_.profiler().profile(); }
  NpuCore& core() { return core_; }
  // The platform's CPU writes memory unseen, so from now on its changes are looked for.
  Device& watched() {
    if (!unseen_writes_) unseen_writes_.emplace(*this);
    return *this;
  }
  Tracer& tracer() { return tracer_; }

 private:
  std::uint32_t read_register(std::uint32_t offset) override { return core_.read(offset); }
  void write_register(std::uint32_t offset, std::uint32_t value) override {
    core_.write(offset, value);
  }
  void run(std::uint64_t /*cycle_limit*/) override {}

  Pipeline::Surroundings surroundings(Bus bus) {
    const auto make_port = [this, bus](const char* name, int index,
                                       const UnitSetting& setting) -> std::unique_ptr<MemoryPort> {
      if (bus == Bus::Formula) return std::make_unique<FormulaPort>(name, index, setting);
      auto port = std::make_unique<BurstPort>(name, index, setting, *sockets_[index], true);
      returns_[index].port = port.get();
      return port;
    };
    return {back_door_, observers(), make_port, bus == Bus::Formula};
  }

  NpuCore::Hooks hooks(Bus bus) {
    // To the observers, each interrupt is the end of a host's wait for it.
    NpuCore::Hooks found = {.on_irq = [this] { run_until_irq(); }};
    if (bus == Bus::Formula) {
      found.horizon = [] {
        return sc_core::sc_time_stamp() + tlm::tlm_global_quantum::instance().get();
      };
    }
    return found;
  }

  std::array<InitiatorPort*, 2> sockets_;
  std::array<AxiReturn, 2> returns_;
  StreamSetup setup_;
  SocketBackDoor back_door_;
  Pipeline pipeline_;
  NpuCore core_;
  RegisterSocket register_socket_;
  Pins pins_;
  Tracer tracer_;
  std::optional<UnseenWrites> unseen_writes_;
};

Npu::Npu(const sc_core::sc_module_name& name, const NpuConfig& config, const System& system,
         const NpuOptions& options)
    : sc_module(name),
      registers("registers"),
      axi0("axi0"),
      axi1("axi1"),
      irq("irq"),
      reset("reset"),
      inside_(std::make_unique<PlatformNpu>(*this, config, system, checked(system, options))) {}

Npu::~Npu() = default;
const std::optional<Fault>& Npu::fault() const { return inside_->fault(); }
const Profile& Npu::profile() const { return *inside_->profile(); }
void Npu::set_system(const System& system) { inside_->core().set_system(system); }
void Npu::trace(sc_core::sc_trace_file* file) const { inside_->tracer().add_to(file, name()); }
Device& Npu::device() { return inside_->watched(); }

template <unsigned kBusBits>
WideNpu<kBusBits>::WideNpu(const sc_core::sc_module_name& name, const NpuConfig& config,
                           const System& system, const NpuOptions& options)
    : sc_module(name),
      registers("registers"),
      axi0("axi0"),
      axi1("axi1"),
      irq("irq"),
      reset("reset"),
      inside_(std::make_unique<PlatformNpu>(*this, config, system, checked(system, options))) {}

template <unsigned kBusBits>
WideNpu<kBusBits>::~WideNpu() = default;

template <unsigned kBusBits>
const std::optional<Fault>& WideNpu<kBusBits>::fault() const {
  return inside_->fault();
}

template <unsigned kBusBits>
const Profile& WideNpu<kBusBits>::profile() const {
  return *inside_->profile();
}

template <unsigned kBusBits>
void WideNpu<kBusBits>::set_system(const System& system) {
  inside_->core().set_system(system);
}

template <unsigned kBusBits>
void WideNpu<kBusBits>::trace(sc_core::sc_trace_file* file) const {
  inside_->tracer().add_to(file, name());
}

template <unsigned kBusBits>
Device& WideNpu<kBusBits>::device() {
  return inside_->watched();
}

template class WideNpu<64>;
template class WideNpu<128>;

}  // namespace npusim::sim
