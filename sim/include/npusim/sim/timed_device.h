// Timed mode: the SystemC NPU with its memory, behind the Device interface.
#pragma once

#include <npusim/model/device.h>
#include <npusim/model/profile.h>
#include <npusim/sim/system.h>

#include <cstddef>
#include <memory>

namespace npusim::sim {

class Stages;

inline constexpr std::size_t kDefaultTimelineIntervals = 20'000;

struct TimedOptions {
  // About how many intervals Profile::timeline may hold, beyond one per unit and command. 0 records
  // none.
  std::size_t timeline_intervals = 0;
  // Units that move or compute the data in place of the model's, such as Verilated RTL. They do
  // not change the timing.
  std::shared_ptr<Stages> stages;
};

// Any number may exist at once, on any threads, but only one runs at a time in a process. In a
// SystemC platform of your own, use the module of <npusim/sim/npu.h> instead.
std::unique_ptr<Device> make_timed_device(const NpuConfig& config, const System& system,
                                          const TimedOptions& options = {});
// With the default system of the NPU's family.
std::unique_ptr<Device> make_timed_device(const NpuConfig& config);

// Gives a timed device another system, for the streams that start from now on. Throws Error for
// any other device, and for a system that is not valid.
void set_system(Device& timed_device, const System& system);

}  // namespace npusim::sim
