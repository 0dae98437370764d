#include "tools/run/device_choice.h"

#include <fmt/format.h>
#include <npusim/sim/timed_device.h>

#include <algorithm>

namespace npusim::cli {
namespace {

bool names_a_file(const std::string& system) {
  return !system.empty() && std::ranges::count(sim::System::preset_names(), system) == 0;
}

}  // namespace

DeviceChoice::DeviceChoice(DeviceOptions options) : options_(std::move(options)) {
  if (options_.mode != "timed" && options_.mode != "fast") {
    throw Error(fmt::format("unknown mode '{}'; use timed or fast", options_.mode));
  }
  if (options_.threads < 1) throw Error("--threads must be at least 1");
  const sim::RtlOptions& rtl = options_.rtl;
  if (rtl.units.empty() && (!rtl.waves.empty() || !rtl.export_directory.empty())) {
    throw Error("--waves and --rtl-export need RTL units; add --rtl mac,output,dma or one of them");
  }
  if (!rtl.units.empty() && !options_.timed()) throw Error("--rtl needs --mode timed");
  if (names_a_file(options_.system))
    system_from_file_ = sim::System::load(options_.system, NpuConfig());
  if (!rtl.units.empty()) rtl_ = std::make_shared<sim::Rtl>(rtl);
}

std::unique_ptr<Device> DeviceChoice::make(const NpuConfig& config) const {
  if (!options_.timed()) return make_fast_device(config, options_.threads);
  return sim::make_timed_device(
      config, system(config),
      {.timeline_intervals = options_.timeline ? sim::kDefaultTimelineIntervals : 0,
       .stages = rtl_ ? rtl_->stages(config) : nullptr});
}

sim::System DeviceChoice::system(const NpuConfig& config) const {
  return system_from_file_ ? *system_from_file_ : sim::System::load(options_.system, config);
}

}  // namespace npusim::cli
