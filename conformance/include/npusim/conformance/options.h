// What the verbs' options have in common. In all of them an empty path means none, and a refused
// option or file throws Error.
#pragma once

#include <npusim/driver/session.h>
#include <npusim/model/device.h>
#include <npusim/sim/rtl.h>
#include <npusim/sim/timed_device.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace npusim::conformance {

// Both, which is for check() and fuzz(), runs everything on a fast device and then on a timed one.
enum class Mode { Timed, Fast, Both };

std::string_view to_string(Mode mode);       // "timed"
Mode mode_from_name(std::string_view name);  // throws Error

driver::CpuMode cpu_mode_from_name(std::string_view name);  // "run" or "skip"; throws Error

struct DeviceOptions {
  Mode mode = Mode::Timed;
  std::string system;   // as sim::System::load() takes it
  sim::RtlOptions rtl;  // no units: no RTL, and `waves` are the SystemC units'
  int threads = 1;      // of fast mode
  // Gets each device that is made, before its first use: to add an observer, say.
  std::function<void(Device&)> on_device;
  sim::Bus bus = sim::Bus::Formula;
  std::string design;  // as sim::Design::load() takes it
};

// Gets the amount of work done, and of all. It may throw to end the work.
using Progress = std::function<void(std::int64_t done, std::int64_t total)>;

}  // namespace npusim::conformance
