#pragma once

#include <npusim/sim/system.h>

#include <optional>
#include <string>

namespace npusim::sim {

// What System::load() takes, for any number of NPUs. A file is read once, since it may be a pipe.
class SystemSource {
 public:
  // Both throw Error.
  explicit SystemSource(const std::string& name_or_file);
  System for_npu(const NpuConfig& config) const;

 private:
  std::string name_;
  std::string section_;
  std::optional<std::string> text_;  // absent for a preset
};

}  // namespace npusim::sim
