#include "traces/register_names.h"

#include "model/core/family.h"

namespace npusim::traces {

std::string register_name(const NpuConfig& config, std::uint32_t offset) {
  const RegisterSpec* spec = registers_of(config).find(offset);
  return spec == nullptr ? "" : spec->name;
}

std::uint32_t repeatable_bits(const NpuConfig& config, std::uint32_t offset, bool faulted) {
  if (offset == reg::STATUS) {
    // How far a stream got beside its fault, and what the PMU counted, depend on timing.
    return faulted ? registers_of(config).layout().fault_bits | reg::status::kRunning |
                         reg::status::kIrqRaised
                   : ~reg::status::kPmuIrqRaised;
  }
  if (offset == reg::ID) return 0xFFFF0000;  // the architecture, without the product's revision
  return offset == reg::CONFIG || offset == reg::PROT ? UINT32_MAX : 0;
}

}  // namespace npusim::traces
