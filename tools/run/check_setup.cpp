#include "tools/run/check_setup.h"

namespace npusim::cli {

std::vector<conformance::CheckDevice> check_devices(const DeviceOptions& options) {
  std::vector<DeviceOptions> modes = {options};
  if (options.mode == "both") {
    modes = {{.mode = "fast", .threads = options.threads}, options};
    modes.back().mode = "timed";
  }
  std::vector<conformance::CheckDevice> devices;
  devices.reserve(modes.size());
  for (const DeviceOptions& mode : modes) {
    const DeviceChoice choice(mode);
    devices.push_back({mode.mode, [choice](const NpuConfig& config) { return choice.make(config); },
                       choice.rtl()});
  }
  return devices;
}

}  // namespace npusim::cli
