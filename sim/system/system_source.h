#pragma once

#include <npusim/sim/system.h>

#include <optional>
#include <string>
#include <string_view>

#include "sim/system/ini_file.h"

namespace npusim::sim {

// What System::load() takes, for any number of NPUs. A file is read once, since it may be a pipe.
class SystemSource {
 public:
  // Both throw Error.
  explicit SystemSource(const std::string& name_or_file);
  System for_npu(const NpuConfig& config) const;

 private:
  void read_files(const std::string& given);

  std::string name_;
  std::string section_;
  // Both are absent for a preset.
  std::optional<std::string> json_;
  std::optional<IniFile> ini_;
};

System system_from_ini(const IniFile& file, std::string_view section, const NpuConfig& config);

}  // namespace npusim::sim
