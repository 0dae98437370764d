// From a command's options to a device.
#pragma once

#include <npusim/model/device.h>
#include <npusim/sim/rtl.h>
#include <npusim/sim/system.h>

#include <memory>
#include <optional>
#include <string>

namespace npusim::cli {

struct DeviceOptions {
  std::string mode = "timed";  // or "fast"
  std::string system;          // as sim::System::load() takes it
  sim::RtlOptions rtl;         // no units: no RTL
  int threads = 1;             // of fast mode
  bool timeline = false;       // keep each unit's busy intervals in the profile

  bool timed() const { return mode == "timed"; }
};

// Makes any number of devices. They share one set of RTL units.
class DeviceChoice {
 public:
  // Throws Error for options that do not go together, and for a bad system.
  explicit DeviceChoice(DeviceOptions options);

  const DeviceOptions& options() const { return options_; }
  std::unique_ptr<Device> make(const NpuConfig& config) const;
  sim::System system(const NpuConfig& config) const;

  // Null without RTL units.
  const std::shared_ptr<sim::Rtl>& rtl() const { return rtl_; }

 private:
  DeviceOptions options_;
  std::optional<sim::System> system_from_file_;  // read once, since it may be a pipe
  std::shared_ptr<sim::Rtl> rtl_;
};

inline std::unique_ptr<Device> choose_device(const DeviceOptions& options,
                                             const NpuConfig& config) {
  return DeviceChoice(options).make(config);
}

}  // namespace npusim::cli
