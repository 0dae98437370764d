// Timed mode: the SystemC NPU with its memory, behind the Device interface.
#pragma once

#include <npusim/model/device.h>
#include <npusim/model/profile.h>
#include <npusim/sim/design.h>
#include <npusim/sim/system.h>

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

namespace npusim::sim {

class Stages;
class WaveFile;

inline constexpr std::size_t kDefaultTimelineIntervals = 20'000;

enum class Bus {
  Formula,  // each request's time is computed from the System
  Tlm,      // each burst is a transaction, and takes as long as the memory makes it
};

std::string_view to_string(Bus bus);       // "formula", "tlm"
Bus bus_from_name(std::string_view name);  // throws Error

// A VCD file of one timed device's units and ports. It appears whole, when it is closed.
class Waves {
 public:
  // Throws Error if the file cannot be made.
  explicit Waves(const std::string& path);
  // Closes it, but cannot report a failure.
  ~Waves();
  Waves(const Waves&) = delete;
  Waves& operator=(const Waves&) = delete;

  // Nothing more is recorded. Throws Error.
  void close();

 private:
  friend class WaveFile;
  std::unique_ptr<WaveFile> file_;
};

struct TimedOptions {
  // About how many intervals Profile::timeline may hold, beyond one per unit and command. 0 records
  // none.
  std::size_t timeline_intervals = 0;
  // Units that move or compute the data in place of the model's, such as Verilated RTL. They do
  // not change the timing.
  std::shared_ptr<Stages> stages;
  Bus bus = Bus::Formula;
  Design design;
  // For make_timed_device(). The module has trace() instead.
  std::shared_ptr<Waves> waves;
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
