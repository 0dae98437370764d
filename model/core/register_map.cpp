#include "model/core/register_map.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace npusim {

RegisterMap::RegisterMap(Layout layout)
    : layout_(std::move(layout)), by_word_(layout_.block_bytes / 4) {
  for (const RegisterSpec& spec : layout_.table) by_word_.at(spec.offset / 4) = &spec;
}

const RegisterSpec* RegisterMap::find(std::string_view name) const {
  const auto found = std::ranges::find(layout_.table, name, &RegisterSpec::name);
  return found == layout_.table.end() ? nullptr : &*found;
}

// CONFIG differs between a product's configurations, so RegisterFile fills it in.
void add_common_registers(std::uint32_t id, int address_bits, std::uint32_t event_type_mask,
                          RegisterMap::Layout& layout) {
  using enum RegisterSpec::Access;
  constexpr std::uint32_t kAll = UINT32_MAX;
  constexpr std::uint32_t kPower = reg::cmd::kClockQEnable | reg::cmd::kPowerQEnable;
  const std::uint32_t counters = reg::kPmuCycleCounter | ((1U << layout.pmu.event_counters) - 1);
  const std::uint32_t high_bits = (1U << (address_bits - 32)) - 1;
  // clang-format off
  std::vector<RegisterSpec> table = {
      // name         offset            access    reset   mask
      {"ID",          reg::ID,          ReadOnly, id,     0},
      {"STATUS",      reg::STATUS,      ReadOnly, 0,      0},
      {"CMD",         reg::CMD,         Control,  kPower, kPower},
      {"RESET",       reg::RESET,       Control,  0,      0x3},
      {"QBASE",       reg::QBASE,       Setup,    0,      kAll},
      {"QBASE_HI",    reg::QBASE_HI,    Setup,    0,      high_bits},
      {"QREAD",       reg::QREAD,       ReadOnly, 0,      0},
      {"QCONFIG",     reg::QCONFIG,     Setup,    0,      0x3},
      {"QSIZE",       reg::QSIZE,       Setup,    0,      kAll},
      {"PROT",        reg::PROT,        ReadOnly, 0,      0},
      {"CONFIG",      reg::CONFIG,      ReadOnly, 0,      0},
      {"REGIONCFG",   reg::REGIONCFG,   Setup,    0,      0xFFFF},
      {"PMCR",        reg::PMCR,        Pmu,      0,      0xF},
      {"PMCNTENSET",  reg::PMCNTENSET,  Pmu,      0,      counters},
      {"PMCNTENCLR",  reg::PMCNTENCLR,  Pmu,      0,      counters},
      {"PMOVSSET",    reg::PMOVSSET,    Pmu,      0,      counters},
      {"PMOVSCLR",    reg::PMOVSCLR,    Pmu,      0,      counters},
      {"PMINTSET",    reg::PMINTSET,    Pmu,      0,      counters},
      {"PMINTCLR",    reg::PMINTCLR,    Pmu,      0,      counters},
      {"PMCCNTR",     reg::PMCCNTR,     Pmu,      0,      kAll},
      {"PMCCNTR_HI",  reg::PMCCNTR_HI,  Pmu,      0,      0xFFFF},
      {"PMCCNTR_CFG", reg::PMCCNTR_CFG, Pmu,      0,      event_type_mask * 0x10001},
      {"PMCAXI_CHAN", reg::PMCAXI_CHAN, Pmu,      0,      0x70F},
  };
  // clang-format on
  for (int i = 0; i < kRegionCount; ++i) {
    table.push_back({fmt::format("BASEP{}", i), reg::BASEP(i), Setup, 0, kAll});
    table.push_back({fmt::format("BASEP{}_HI", i), reg::BASEP_HI(i), Setup, 0, high_bits});
  }
  for (int i = 0; i < layout.pmu.event_counters; ++i) {
    table.push_back({fmt::format("PMEVCNTR{}", i), reg::PMEVCNTR(i), Pmu, 0, kAll});
    table.push_back({fmt::format("PMEVTYPER{}", i), reg::PMEVTYPER(i), Pmu, 0, event_type_mask});
  }
  for (RegisterSpec& spec : table) {
    if (spec.access == Pmu) spec.offset += layout.pmu.displacement;
    layout.table.push_back(std::move(spec));
  }
}

std::uint32_t common_status_of(const Fault& fault) {
  switch (fault.kind) {
    case FaultKind::BusError:
      return reg::status::kBusStatus | fault.axi_port << reg::status::kFaultingInterfaceShift |
             fault.axi_channel << reg::status::kFaultingChannelShift;
    case FaultKind::BadWeights:
      return reg::status::kWdFault;
    case FaultKind::BadBranch:
      return reg::status::kBranchFault;
    case FaultKind::BadCommand:
    case FaultKind::MissingStop:
      return reg::status::kCmdParseError;
    default:
      return 0;  // the simulator stopped the stream, and cmd_end_reached stays clear
  }
}

}  // namespace npusim
