#include "sim/rtl/cosimulation.h"

#include <fmt/format.h>

#include <filesystem>
#include <span>
#include <utility>

#include "sim/rtl/dma_driver.h"
#include "sim/rtl/mac_driver.h"
#include "sim/rtl/output_driver.h"
#include "sim/rtl/waveform.h"
#include "sim/units/stages.h"

namespace npusim::sim {
namespace {

constexpr int kMaxRtlStallPercent = 90;

// A stage whose driver is null runs on the model.
struct RtlStages final : Stages {
  void accumulate(const Kernel& kernel, Block& block) override {
    if (mac == nullptr) return Stages::accumulate(kernel, block);
    mac->accumulate(config, kernel, block);
  }
  void finish(const Kernel& kernel, Block& block) override {
    if (output == nullptr) return Stages::finish(kernel, block);
    output->finish(kernel, block);
  }
  void transfer(Datapath& datapath, const DmaOperation& command, AddressSpace& memory,
                std::uint64_t first, std::uint64_t count) override {
    if (dma == nullptr) return Stages::transfer(datapath, command, memory, first, count);
    dma->transfer(datapath, command, memory, first, count);
  }

  std::shared_ptr<Cosimulation> owner;
  NpuConfig config;
  cosim::MacDriver* mac = nullptr;
  cosim::OutputDriver* output = nullptr;
  cosim::DmaDriver* dma = nullptr;
};

std::unique_ptr<cosim::UnitDriver> make_rtl_driver(cosim::Session& session,
                                                   const cosim::UnitSource& source,
                                                   const rtl_abi::Module& module) {
  const std::string_view unit = source.plugin->unit;
  if (unit == "mac") return std::make_unique<cosim::MacDriver>(session, source, module);
  if (unit == "output") return std::make_unique<cosim::OutputDriver>(session, source, module);
  return std::make_unique<cosim::DmaDriver>(session, source, module);
}

void check_rtl_options(const RtlOptions& options) {
  if (options.stall_percent < 0 || options.stall_percent > kMaxRtlStallPercent) {
    throw Error(fmt::format("RTL channels can stall in 0 to {}% of the cycles, not {}%",
                            kMaxRtlStallPercent, options.stall_percent));
  }
  for (const std::string& path : {options.waves, options.mismatch_waves}) {
    if (path.ends_with(".fst")) {
      throw Error(fmt::format(
          "cannot write {}: waveforms are VCD; name a .vcd file and convert it with vcd2fst",
          path));
    }
  }
}

}  // namespace

Cosimulation::Cosimulation(const RtlOptions& options, const std::vector<cosim::UnitSource>& sources)
    : session_{options} {
  check_rtl_options(options);
  for (const cosim::UnitSource& source : sources) {
    Unit& unit = units_.emplace_back(Unit{source});
    for (const auto& module : std::span(source.plugin->modules, source.plugin->module_count)) {
      unit.sizes.push_back(make_rtl_driver(session_, source, module));
    }
  }
  if (!options.waves.empty()) {
    waves_ = std::make_unique<cosim::Waveform>(options.waves);
    session_.waves = waves_.get();
  }
  if (!options.export_directory.empty()) {
    std::error_code error;
    std::filesystem::create_directories(options.export_directory, error);
    if (error) {
      throw Error(fmt::format("cannot create {}: {}", options.export_directory, error.message()));
    }
  }
}

Cosimulation::~Cosimulation() = default;

cosim::UnitDriver* Cosimulation::driver_for(std::string_view name, const NpuConfig& config) const {
  for (const Unit& unit : units_) {
    if (unit.source.plugin->unit != name) continue;
    for (const auto& driver : unit.sizes) {
      if (driver->suits(config)) return driver.get();
    }
    return unit.sizes.front().get();
  }
  return nullptr;
}

std::shared_ptr<Stages> Cosimulation::stages(const NpuConfig& config) {
  auto stages = std::make_shared<RtlStages>();
  stages->owner = shared_from_this();
  stages->config = config;
  stages->mac = static_cast<cosim::MacDriver*>(driver_for("mac", config));
  stages->output = static_cast<cosim::OutputDriver*>(driver_for("output", config));
  stages->dma = static_cast<cosim::DmaDriver*>(driver_for("dma", config));
  return stages;
}

RtlReport Cosimulation::report() const {
  RtlReport report = {.mismatch = session_.first_mismatch};
  for (const Unit& unit : units_) {
    report.units.push_back({unit.source.plugin->unit, unit.source.file});
    for (const auto& driver : unit.sizes) driver->add_to(report.units.back());
  }
  return report;
}

void Cosimulation::close() {
  session_.options.export_directory.clear();
  if (session_.waves != nullptr) std::exchange(session_.waves, nullptr)->commit();
  for (const Unit& unit : units_) {
    for (const auto& driver : unit.sizes) driver->close();
  }
}

}  // namespace npusim::sim
