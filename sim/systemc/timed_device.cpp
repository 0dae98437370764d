#include <npusim/sim/timed_device.h>

#include "sim/systemc/calibration.h"
#include "sim/systemc/hosted_core.h"
#include "sim/systemc/private_kernel.h"

namespace npusim::sim {

// An Npu, a device's Memory behind both of its ports, and the host's socket.
class Platform final : public sc_core::sc_module,
                       public tlm::tlm_fw_transport_if<>,
                       public tlm::tlm_bw_transport_if<> {
 public:
  Platform(const sc_core::sc_module_name& name, Device& device, const System& system,
           const TimedOptions& options, const NpuHost& host)
      : sc_module(name),
        npu_("npu", device.config(), system, {.timed = options}, &host),
        memory_(device.memory(), core().setup()) {
    host_.bind(*this);
    host_.bind(npu_.registers);
    sram_.bind(*this);
    npu_.axi0.bind(sram_);
    external_.bind(*this);
    npu_.axi1.bind(external_);
    npu_.irq.bind(irq_);
  }

  HostedCore& core() const { return static_cast<HostedCore&>(*npu_.core_); }

  std::uint32_t access_register(tlm::tlm_command command, std::uint32_t offset,
                                std::uint32_t value) {
    payload_.set_command(command);
    payload_.set_address(offset);
    payload_.set_data_ptr(reinterpret_cast<unsigned char*>(&value));
    payload_.set_data_length(sizeof value);
    sc_core::sc_time delay = sc_core::SC_ZERO_TIME;
    host_->b_transport(payload_, delay);
    return value;
  }

  void run() {
    wake_core(std::nullopt);
    sc_core::sc_start();
  }

  // As Device::run_for().
  std::optional<Cycle> run_for(Cycle cycles) {
    const sc_core::sc_time start = sc_core::sc_time_stamp();
    const sc_core::sc_time end = start + sc_core::sc_time::from_value(cycles);
    const bool running = core().registers().running();
    wake_core(end);
    sc_core::sc_start(end - start, sc_core::SC_EXIT_ON_STARVATION);
    const sc_core::sc_time now = sc_core::sc_time_stamp();
    if (running && !core().streaming()) return (now - start).value();
    if (now < end) sc_core::sc_start(end - now);
    return std::nullopt;
  }

  // The memory grants every legal access directly. It throws the fault of any other, which can
  // then name the buffer as fast mode does.
  bool get_direct_mem_ptr(tlm::tlm_generic_payload& payload, tlm::tlm_dmi& dmi) override {
    const Access& access = *payload.get_extension<AccessExtension>()->access;
    dmi.set_dmi_ptr(memory_.resolve(access));
    dmi.set_start_address(access.range.begin);
    dmi.set_end_address(access.range.end - 1);
    dmi.allow_read_write();
    return true;
  }
  void b_transport(tlm::tlm_generic_payload& payload, sc_core::sc_time& /*delay*/) override {
    payload.set_response_status(tlm::TLM_COMMAND_ERROR_RESPONSE);
  }

  // The rest of the two interfaces is never called.
  unsigned transport_dbg(tlm::tlm_generic_payload& /*payload*/) override { return 0; }
  tlm::tlm_sync_enum nb_transport_fw(tlm::tlm_generic_payload& /*payload*/,
                                     tlm::tlm_phase& /*phase*/,
                                     sc_core::sc_time& /*delay*/) override {
    return tlm::TLM_COMPLETED;
  }
  tlm::tlm_sync_enum nb_transport_bw(tlm::tlm_generic_payload& /*payload*/,
                                     tlm::tlm_phase& /*phase*/,
                                     sc_core::sc_time& /*delay*/) override {
    return tlm::TLM_COMPLETED;
  }
  void invalidate_direct_mem_ptr(sc_dt::uint64 /*first*/, sc_dt::uint64 /*last*/) override {}

 private:
  void wake_core(const std::optional<sc_core::sc_time>& end) {
    // The host may have unmapped something since the last run.
    sram_->invalidate_direct_mem_ptr(0, ~sc_dt::uint64{0});
    core().set_end(end);
    core().kick();
  }

  Npu npu_;
  MemoryAddressSpace memory_;
  tlm::tlm_initiator_socket<32> host_{"host"};
  tlm::tlm_target_socket<32> sram_{"sram"};
  tlm::tlm_target_socket<32> external_{"external"};
  sc_core::sc_signal<bool> irq_{"irq"};
  tlm::tlm_generic_payload payload_;
};

namespace {

class TimedDevice final : public Device {
 public:
  TimedDevice(const NpuConfig& config, const System& system, const TimedOptions& options)
      : Device(config) {
    system.validate();
    const PrivateKernel::Scope scope(kernel_);
    platform_ = std::make_unique<Platform>("platform", *this, system, options,
                                           NpuHost{observers(), interrupted()});
    sc_core::sc_start(sc_core::SC_ZERO_TIME);
  }
  ~TimedDevice() override {
    const PrivateKernel::Scope scope(kernel_);
    platform_.reset();
  }

  bool irq() const override { return core().registers().irq(); }
  const std::optional<Fault>& fault() const override { return core().registers().fault(); }
  const Profile* profile() const override { return &core().pipeline().profile(); }
  HostedCore& core() const { return platform_->core(); }

 private:
  std::uint32_t read_register(std::uint32_t offset) override {
    const PrivateKernel::Scope scope(kernel_);
    return platform_->access_register(tlm::TLM_READ_COMMAND, offset, 0);
  }

  void write_register(std::uint32_t offset, std::uint32_t value) override {
    const PrivateKernel::Scope scope(kernel_);
    platform_->access_register(tlm::TLM_WRITE_COMMAND, offset, value);
  }

  void run(std::uint64_t cycle_limit) override {
    const PrivateKernel::Scope scope(kernel_);
    core().pipeline().control().cycle_limit = cycle_limit;
    platform_->run();
    throw_stream_exception();
  }

  std::optional<std::uint64_t> run_bounded(std::uint64_t cycles,
                                           std::uint64_t cycle_limit) override {
    if (cycles == 0) return std::nullopt;
    const PrivateKernel::Scope scope(kernel_);
    core().pipeline().control().cycle_limit = cycle_limit;
    const std::optional<Cycle> passed = platform_->run_for(cycles);
    throw_stream_exception();
    return passed;
  }

  void throw_stream_exception() const {
    if (const std::exception_ptr exception = core().take_exception()) {
      std::rethrow_exception(exception);
    }
  }

  PrivateKernel kernel_;
  std::unique_ptr<Platform> platform_;
};

}  // namespace

std::unique_ptr<Device> make_timed_device(const NpuConfig& config, const System& system,
                                          const TimedOptions& options) {
  return std::make_unique<TimedDevice>(config, system, options);
}

std::unique_ptr<Device> make_timed_device(const NpuConfig& config) {
  return make_timed_device(config, System::default_for(config));
}

void set_system(Device& timed_device, const System& system) {
  auto* device = dynamic_cast<TimedDevice*>(&timed_device);
  if (device == nullptr) throw Error("only a timed device has a system");
  system.validate();
  device->core().pipeline().set_system(system);
}

void set_parameters(Device& timed_device, const UnitParameters& parameters) {
  dynamic_cast<TimedDevice&>(timed_device).core().pipeline().set_parameters(parameters);
}

}  // namespace npusim::sim
