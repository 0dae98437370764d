#include "tools/run/device_choice.h"

#include <fmt/format.h>
#include <npusim/sim/timed_device.h>

namespace npusim::cli {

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
  if (!options_.system.empty()) sim::System::load(options_.system, NpuConfig());
  if (!rtl.units.empty()) rtl_ = std::make_shared<sim::Rtl>(rtl);
}

std::unique_ptr<Device> DeviceChoice::make(const NpuConfig& config) const {
  if (!options_.timed()) return make_fast_device(config, options_.threads);
  return sim::make_timed_device(
      config, sim::System::load(options_.system, config),
      {.timeline_intervals = options_.timeline ? sim::kDefaultTimelineIntervals : 0,
       .stages = rtl_ ? rtl_->stages(config) : nullptr});
}

std::string DeviceChoice::system_name(const NpuConfig& config) const {
  return sim::System::load(options_.system, config).name;
}

}  // namespace npusim::cli
