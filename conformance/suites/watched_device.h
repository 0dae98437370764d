// A device for tests, with a sanitizer and a context.
#pragma once

#include <npusim/driver/context.h>
#include <npusim/model/sanitizer.h>
#include <npusim/sim/timed_device.h>

#include <memory>
#include <string>

namespace npusim::conformance {

class WatchedDevice {
 public:
  enum class Mode { Fast, Timed };

  WatchedDevice(const NpuConfig& config, Mode mode)
      : device_(mode == Mode::Fast ? make_fast_device(config)
                                   : sim::make_timed_device(config, sim::System::load("", config))),
        sanitizer_(*device_),
        context_(*device_) {}

  const driver::Context& context() const { return context_; }
  // What the sanitizer has found since the last call, one finding a line.
  std::string findings() {
    std::string text;
    for (const Finding& finding : sanitizer_.take_findings()) text += finding.message() + "\n";
    return text;
  }

 private:
  std::unique_ptr<Device> device_;
  Sanitizer sanitizer_;
  driver::Context context_;
};

}  // namespace npusim::conformance
