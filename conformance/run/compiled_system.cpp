#include "conformance/run/compiled_system.h"

#include <npusim/sim/system.h>

#include <algorithm>

#include "model/base/user_text.h"

namespace npusim::conformance {

// Ethos_U55_High_End_Embedded is u55-high-end, and Ethos_U85_SYS_DRAM_Low is u85-low.
std::string preset_for(const driver::Model& model) {
  std::string name = lower_cased(model.system_config);
  for (const std::string_view word : {"ethos_", "sys_dram_", "_embedded"}) {
    if (const std::size_t at = name.find(word); at != std::string::npos)
      name.erase(at, word.size());
  }
  std::ranges::replace(name, '_', '-');
  const bool suits_npu =
      model.config.name().find(name.substr(0, name.find('-'))) != std::string::npos;
  return suits_npu && std::ranges::count(sim::System::preset_names(), name) > 0 ? name : "";
}

DeviceOptions with_compiled_system(DeviceOptions options, const driver::Model& model) {
  if (options.system.empty() && options.mode == Mode::Timed) options.system = preset_for(model);
  return options;
}

}  // namespace npusim::conformance
