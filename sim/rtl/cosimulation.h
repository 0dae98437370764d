#pragma once

#include <npusim/sim/rtl.h>

#include <memory>
#include <vector>

#include "sim/rtl/plugins.h"
#include "sim/rtl/unit_driver.h"

namespace npusim::sim {

// What an Rtl and the stages made from it share: a driver for each size of each chosen unit.
class Cosimulation : public std::enable_shared_from_this<Cosimulation> {
 public:
  // The sources stand for options.units. Throws Error.
  Cosimulation(const RtlOptions& options, const std::vector<cosim::UnitSource>& sources);
  ~Cosimulation();
  Cosimulation(const Cosimulation&) = delete;
  Cosimulation& operator=(const Cosimulation&) = delete;

  std::shared_ptr<Stages> stages(const NpuConfig& config);
  RtlReport report() const;
  void close();

 private:
  struct Unit {
    cosim::UnitSource source;
    std::vector<std::unique_ptr<cosim::UnitDriver>> sizes;
  };

  // Null if the unit was not chosen.
  cosim::UnitDriver* driver_for(std::string_view name, const NpuConfig& config) const;

  std::unique_ptr<cosim::Waveform> waves_;  // outlives the modules that write to it
  cosim::Session session_;
  std::vector<Unit> units_;
};

}  // namespace npusim::sim
