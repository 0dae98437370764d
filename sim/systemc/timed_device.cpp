#include <fmt/format.h>
#include <npusim/sim/timed_device.h>

#include <array>
#include <optional>

#include "sim/systemc/calibration.h"
#include "sim/systemc/device_memory.h"
#include "sim/systemc/npu_core.h"
#include "sim/systemc/private_kernel.h"
#include "sim/systemc/tracer.h"
#include "sim/systemc/wave_file.h"
#include "sim/units/formula_port.h"

namespace npusim::sim {
namespace {

constexpr std::array<std::string_view, 2> kBusNames = {"formula", "tlm"};

// The NPU with a Device's memory, alone in its kernel. The host calls the control block directly.
class HostedNpu final : public sc_core::sc_module {
 public:
  HostedNpu(const sc_core::sc_module_name& name, const Device& device,
            const std::vector<DeviceObserver*>& observers, const System& system,
            const TimedOptions& options)
      : sc_module(name),
        back_door_(device.memory(), setup_),
        paths_(make_paths(device.memory(), options.bus)),
        pipeline_(device.config(), options, {back_door_, observers, port_maker()}),
        core_("control", device.config(), system, pipeline_, setup_, observers,
              {.pauses_at_irq = true, .counts_in_ticks = !options.waves}, hooks()) {
    if (options.waves) tracer_.emplace("tracer", pipeline_);
  }

  NpuCore& core() { return core_; }
  Pipeline& pipeline() { return pipeline_; }
  void trace(sc_core::sc_trace_file* file) const override { tracer_->add_to(file, name()); }

  // Runs until the IRQ is raised, or else for that many cycles or until nothing is left to do.
  // Returns the cycles up to the IRQ.
  std::optional<Cycle> run(std::optional<Cycle> cycles) {
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the kernel's time moves on
    const sc_core::sc_time start = sc_core::sc_time_stamp();
    const Ticks period = core_.period().value();
    end_ = sc_core::sc_time::from_value(kEndOfTime);
    if (cycles) {
      if (*cycles > (kEndOfTime - start.value()) / period) {
        throw Error(
            fmt::format("{} more cycles would pass the end of the simulation's time", *cycles));
      }
      end_ = start + sc_core::sc_time::from_value(*cycles * period);
    }
    raised_ = false;
    back_door_.invalidate();  // the host may have unmapped something since the last run
    core_.kick();
    cycles ? sc_core::sc_start(end_ - start) : sc_core::sc_start();
    if (!raised_) return std::nullopt;
    return (sc_core::sc_time_stamp() - start).value() / period;
  }

 private:
  // It leaves room for the products of DataBus and UnitClock.
  static constexpr Ticks kEndOfTime = Ticks{1} << 60;
  using Paths = std::vector<std::unique_ptr<MemoryPath>>;

  static Paths make_paths(const Memory& memory, Bus bus) {
    Paths paths;
    if (bus == Bus::Formula) return paths;
    paths.push_back(std::make_unique<MemoryPath>("axi0_memory", memory));
    paths.push_back(std::make_unique<MemoryPath>("axi1_memory", memory));
    return paths;
  }

  Pipeline::PortMaker port_maker() {
    return [this](const char* port_name, int index,
                  const UnitSetting& setting) -> std::unique_ptr<MemoryPort> {
      if (paths_.empty()) return std::make_unique<FormulaPort>(port_name, index, setting);
      return paths_[index]->make_port(port_name, index, setting);
    };
  }

  NpuCore::Hooks hooks() {
    NpuCore::Hooks found;
    found.on_stream_start = [this] {
      const UnitParameters& parameters = pipeline_.parameters();
      for (std::size_t i = 0; i < paths_.size(); ++i) {
        paths_[i]->start(core_.system().ports[i], core_.period(), parameters, parameters.ports[i]);
      }
    };
    found.on_stream_over = [this] {
      for (const auto& path : paths_) path->forget();
    };
    found.on_irq = [this] {
      raised_ = true;
      sc_core::sc_pause();
    };
    // With the formula nothing outside the units has a time, so they may run ahead to the end.
    if (paths_.empty()) found.horizon = [this] { return end_; };
    return found;
  }

  StreamSetup setup_;
  DeviceBackDoor back_door_;
  Paths paths_;  // none with the formula
  Pipeline pipeline_;
  NpuCore core_;
  mutable std::optional<Tracer> tracer_;
  sc_core::sc_time end_;
  bool raised_ = false;
};

class TimedDevice final : public Device {
 public:
  TimedDevice(const NpuConfig& config, const System& system, const TimedOptions& options)
      : Device(config), waves_(options.waves) {
    system.validate();
    options.design.validate();
    const PrivateKernel::Scope scope(kernel_);
    sc_core::sc_trace_file* file = nullptr;
    if (waves_) file = WaveFile::of(*waves_).attach([this] { stop_waves(); });
    npu_ = std::make_unique<HostedNpu>("npu", *this, observers(), system, options);
    npu_->pipeline().control().interrupted = &interrupted();
    if (file != nullptr) npu_->trace(file);
    sc_core::sc_start(sc_core::SC_ZERO_TIME);
  }
  ~TimedDevice() override {
    stop_waves();
    const PrivateKernel::Scope scope(kernel_);
    npu_.reset();
  }

  bool irq() const override { return npu_->core().registers().irq(); }
  const std::optional<Fault>& fault() const override { return npu_->core().registers().fault(); }
  const Profile* profile() const override { return &npu_->pipeline().profiler().profile(); }
  HostedNpu& npu() { return *npu_; }

 private:
  std::uint32_t read_register(std::uint32_t offset) override {
    const PrivateKernel::Scope scope(kernel_);
    return npu_->core().read(offset);
  }

  void write_register(std::uint32_t offset, std::uint32_t value) override {
    const PrivateKernel::Scope scope(kernel_);
    npu_->core().write(offset, value);
  }

  void run(std::uint64_t cycle_limit) override { run_kernel(std::nullopt, cycle_limit); }

  std::optional<std::uint64_t> run_bounded(std::uint64_t cycles,
                                           std::uint64_t cycle_limit) override {
    return cycles == 0 ? std::nullopt : run_kernel(cycles, cycle_limit);
  }

  std::optional<Cycle> run_kernel(std::optional<Cycle> cycles, Cycle cycle_limit) {
    const PrivateKernel::Scope scope(kernel_);
    npu_->pipeline().control().cycle_limit = cycle_limit;
    const std::optional<Cycle> passed = npu_->run(cycles);
    if (const std::exception_ptr exception = npu_->core().take_exception()) {
      std::rethrow_exception(exception);
    }
    return passed;
  }

  void stop_waves() {
    if (!waves_) return;
    const PrivateKernel::Scope scope(kernel_);
    WaveFile::of(*waves_).detach();
    npu_->pipeline().clock().traced = false;
  }

  std::shared_ptr<Waves> waves_;
  PrivateKernel kernel_;
  std::unique_ptr<HostedNpu> npu_;
};

HostedNpu& npu_of(Device& device) {
  auto* timed = dynamic_cast<TimedDevice*>(&device);
  if (timed == nullptr) throw Error("only a timed device has a system");
  return timed->npu();
}

}  // namespace

std::string_view to_string(Bus bus) { return kBusNames.at(static_cast<std::size_t>(bus)); }

Bus bus_from_name(std::string_view name) {
  for (const Bus bus : {Bus::Formula, Bus::Tlm}) {
    if (to_string(bus) == name) return bus;
  }
  throw Error(fmt::format("unknown bus '{}'; use formula or tlm", name));
}

std::unique_ptr<Device> make_timed_device(const NpuConfig& config, const System& system,
                                          const TimedOptions& options) {
  return std::make_unique<TimedDevice>(config, system, options);
}

std::unique_ptr<Device> make_timed_device(const NpuConfig& config) {
  return make_timed_device(config, System::default_for(config));
}

void set_system(Device& timed_device, const System& system) {
  npu_of(timed_device).core().set_system(system);
}

void set_parameters(Device& timed_device, const UnitParameters& parameters) {
  npu_of(timed_device).pipeline().set_parameters(parameters);
}

}  // namespace npusim::sim
