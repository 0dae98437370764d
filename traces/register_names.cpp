#include "traces/register_names.h"

#include <fmt/format.h>
#include <npusim/model/registers.h>

#include <map>

namespace npusim::traces {
namespace {

const std::map<std::uint32_t, std::string>& named_registers() {
  static const std::map<std::uint32_t, std::string> names = [] {
    std::map<std::uint32_t, std::string> result = {{reg::ID, "ID"},
                                                   {reg::STATUS, "STATUS"},
                                                   {reg::CMD, "CMD"},
                                                   {reg::RESET, "RESET"},
                                                   {reg::QBASE, "QBASE"},
                                                   {reg::QBASE_HI, "QBASE_HI"},
                                                   {reg::QREAD, "QREAD"},
                                                   {reg::QCONFIG, "QCONFIG"},
                                                   {reg::QSIZE, "QSIZE"},
                                                   {reg::PROT, "PROT"},
                                                   {reg::CONFIG, "CONFIG"},
                                                   {reg::LOCK, "LOCK"},
                                                   {reg::REGIONCFG, "REGIONCFG"}};
    for (int i = 0; i < 4; ++i) result[reg::AXI_LIMIT(i)] = fmt::format("AXI_LIMIT{}", i);
    for (int i = 0; i < kRegionCount; ++i) {
      result[reg::BASEP(i)] = fmt::format("BASEP{}", i);
      result[reg::BASEP_HI(i)] = fmt::format("BASEP{}_HI", i);
    }
    return result;
  }();
  return names;
}

}  // namespace

std::string register_name(std::uint32_t offset) {
  const auto found = named_registers().find(offset);
  return found == named_registers().end() ? "" : found->second;
}

std::optional<std::uint32_t> register_offset(std::string_view name) {
  for (const auto& [offset, known] : named_registers()) {
    if (known == name) return offset;
  }
  return std::nullopt;
}

std::uint32_t repeatable_bits(std::uint32_t offset, bool faulted) {
  if (offset == reg::STATUS) {
    // How far a stream got beside its fault, and what the PMU counted, depend on timing.
    return faulted ? reg::status::kFaults | reg::status::kRunning | reg::status::kIrqRaised
                   : ~reg::status::kPmuIrqRaised;
  }
  if (offset == reg::ID) return 0xFFFF0000;  // the architecture, without the product's revision
  return offset == reg::CONFIG || offset == reg::PROT ? UINT32_MAX : 0;
}

}  // namespace npusim::traces
