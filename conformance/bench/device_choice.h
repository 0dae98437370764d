// From DeviceOptions to devices.
#pragma once

#include <npusim/conformance/options.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sim/system/system_source.h"

namespace npusim::conformance {

// One kind of device, for a suite that runs each case on several.
struct DeviceMaker {
  std::string name;  // for messages: "fast", "timed"
  std::function<std::unique_ptr<Device>(const NpuConfig&)> make;
};

// Makes any number of devices. The timed ones share one set of RTL units.
class DeviceChoice {
 public:
  // For one NPU in one mode. With `timeline`, profiles keep each unit's busy intervals.
  DeviceChoice(DeviceOptions options, const NpuConfig& config, bool timeline = false);
  // For a suite, whose NPUs are not known yet, and whose mode may be Both.
  explicit DeviceChoice(DeviceOptions options);

  Mode mode() const { return options_.mode; }
  std::unique_ptr<Device> make(const NpuConfig& config) const { return make(config, mode()); }
  // One for each mode, the fast one first. This object must outlive them.
  std::vector<DeviceMaker> makers() const;
  sim::System system(const NpuConfig& config) const { return system_.for_npu(config); }
  sim::Bus bus() const { return options_.bus; }
  const sim::Design& design() const { return design_; }

  // Absent without RTL units.
  std::optional<sim::RtlReport> rtl_report() const;
  // Writes their exports, and the waves, with RTL units or without.
  void close_rtl() const;

 private:
  DeviceChoice(DeviceOptions options, std::span<const NpuConfig> configs, bool timeline);
  std::unique_ptr<Device> make(const NpuConfig& config, Mode mode) const;

  DeviceOptions options_;
  bool timeline_;
  sim::SystemSource system_;
  sim::Design design_;
  std::shared_ptr<sim::Rtl> rtl_;
  std::shared_ptr<sim::Waves> waves_;
};

}  // namespace npusim::conformance
