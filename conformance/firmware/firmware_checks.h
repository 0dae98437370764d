#pragma once

#include <npusim/model/sanitizer.h>

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "model/core/hazards.h"
#include "sim/firmware/image.h"
#include "sim/firmware/machine.h"

namespace npusim::conformance {

// The findings that need the firmware's side: a stream that leaves the variable which its region
// points into, and a CPU that uses a stream's bytes while it runs. Like the sanitizer's, they do
// not depend on who got there first. It must not outlive its arguments.
class FirmwareChecks final : public DeviceObserver {
 public:
  FirmwareChecks(Device& device, const sim::firmware::Image& image);
  ~FirmwareChecks() override;
  FirmwareChecks(const FirmwareChecks&) = delete;
  FirmwareChecks& operator=(const FirmwareChecks&) = delete;

  // As MachineOptions::on_access.
  bool on_cpu_access(const sim::firmware::CpuAccess& access);

  void on_stream_start(const StreamSetup& setup) override;
  void on_issue(const Command& command) override;
  void on_wait_for_irq(bool raised) override;

  const std::vector<Finding>& findings() const { return findings_; }
  // Whether the CPU did too much beside some stream for all of it to be checked.
  bool incomplete() const { return incomplete_; }

 private:
  void check_variables(const Command& command);
  void check_race(const Footprint& footprint, const Operand& operand);

  Device& device_;
  const sim::firmware::Image& image_;
  int stream_ = -1;
  StreamSetup setup_;
  std::array<const sim::firmware::Symbol*, kRegionCount> variables_ = {};
  // Since the CPU last heard from the NPU. Accesses are by their first non-secure address.
  std::vector<Footprint> footprints_;
  std::multimap<std::uint64_t, sim::firmware::CpuAccess> accesses_;
  // One finding for each variable, and one for each of the CPU's instructions.
  std::set<const sim::firmware::Symbol*> overrun_;
  std::set<std::uint32_t> racing_;
  std::vector<Finding> findings_;
  bool incomplete_ = false;
};

}  // namespace npusim::conformance
